"""The group `data`: the fitted rows, their coding, and which columns are modelled."""

import pandas as pd

from bayesforge_lite.data.cells import Reading
from bayesforge_lite.data.table import Selection, Table
from bayesforge_lite.storage.contents import Contents, FileGroup
from bayesforge_lite.storage.variables import put


def write(table: Table, selection: Selection | None, contents: Contents) -> None:
    contents["data"].attributes |= {
        "columns": table.columns,
        "levels": table.levels,
        "index": None if table.index is None else table.index.to_numpy(),
        "index_names": None if table.index is None else tuple(table.index.names),
        "form": table.form,
        "unused": table.unused,
        "blanks": table.blanks,
        "treatments": table.treatments,
        "readings": tuple(map(tuple, table.readings)),
        "checks": table.checks,
    }
    put(contents, "data", values=table.values)
    if selection is not None:
        put(
            contents,
            "data",
            modelled=selection.kept,
            left_out=selection.left_out,
            intercepts=selection.intercepts,
            slopes=selection.slopes.reshape(len(selection.kept), len(selection.left_out)),
        )


def read_table(data: FileGroup) -> Table:
    coding = {name: data.get(name) or () for name in ("unused", "blanks", "treatments", "checks")}
    coding["readings"] = tuple(Reading(*each) for each in data.get("readings") or ())
    return Table(
        data["values"], data["columns"], data["levels"], _index(data), data["form"], **coding
    )


def _index(data: FileGroup) -> pd.Index | None:
    if (labels := data["index"]) is None:
        return None
    index = pd.Index(labels.tolist() if labels.dtype == object else labels)
    return index.set_names(names) if (names := data.get("index_names")) else index


def read_selection(data: FileGroup) -> Selection:
    return Selection(data["modelled"], data["left_out"], data["intercepts"], data["slopes"])
