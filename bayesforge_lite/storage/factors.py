"""The draws and answers of `ibp` in format 2."""

from typing import Any

import numpy as np

from bayesforge_lite.ibp.draws import FactorDraws
from bayesforge_lite.ibp.matching import Matching
from bayesforge_lite.ibp.result import FactorFit
from bayesforge_lite.ibp.units import Units
from bayesforge_lite.storage import tables
from bayesforge_lite.storage.contents import Contents
from bayesforge_lite.storage.variables import put


def write(fit: FactorFit, contents: Contents) -> None:
    draws, units = fit.factors, fit.units
    tables.write(fit.data, units.selection, contents)
    put(contents, "data", centre=units.centre, spread=units.spread)
    options = {"sparsity": fit.sparsity, "rotation": fit.rotation, "cap": fit.cap}
    contents["factors"].attributes = options
    put(
        contents,
        "factors",
        n_columns=draws.lengths,
        mean=draws.mean.reshape(*draws.lengths.shape, -1),
        noise=draws.noise.reshape(*draws.lengths.shape, -1),
        loadings=draws.loadings,
        shares=draws.shares,
        matters=draws.matters,
        redundant=draws.redundant,
    )
    contents["answers"].attributes["is_rotated"] = fit.is_rotated
    put(contents, "answers", loadings=fit.loadings, to_factors=np.concatenate(fit.matching.maps))


def read(contents: Contents, reported: dict[str, Any]) -> dict[str, Any]:
    """What a `FactorFit` has beyond any fit. Its answers go into `reported`."""
    data, stored, answers = contents["data"], contents["factors"], contents["answers"]
    draws = FactorDraws(
        sparsity=stored["sparsity"],
        lengths=stored["n_columns"],
        mean=np.concatenate(list(stored["mean"])),
        noise=np.concatenate(list(stored["noise"])),
        loadings=stored["loadings"],
        shares=stored["shares"],
        matters=stored["matters"],
        redundant=stored["redundant"],
    )
    if "to_factors" in answers:
        maps = [answers["to_factors"][draws.columns(draw)] for draw in range(len(draws))]
        reported["n_factors"] = answers["to_factors"].shape[1]
        reported["matching"] = Matching.of(draws, maps, answers["is_rotated"])
    return {
        "data": tables.read_table(data),
        "units": Units(tables.read_selection(data), data["centre"], data["spread"]),
        "factors": draws,
        "rotation": stored["rotation"],
        "cap": stored["cap"],
    }
