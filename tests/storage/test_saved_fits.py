import datetime
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from bayesforge_lite import FactorFit, MixtureFit, bf
from bayesforge_lite.dpmm.families.block import known_blocks
from bayesforge_lite.results.arviz_bridge import arviz
from bayesforge_lite.results.components import STORED_FAMILIES
from bayesforge_lite.storage import files, netcdf, schema, values
from bayesforge_lite.storage.variables import AXES
from tests.storage.examples import (
    KINDS,
    VERSION_1_KINDS,
    VERSION_2_KINDS,
    answers,
    fit_example,
    hand_written,
    mixture_answers,
    sticks,
)

# Some were written on Python 3.11 and some on 3.12, so each of CI's Pythons reads the other's.
VERSION_1 = Path(__file__).parent / "version_1"
VERSION_2 = Path(__file__).parent / "version_2"


@pytest.fixture(params=[1, 2])
def saved(tmp_path, request):
    path = Path(shutil.copy(VERSION_1 / "dpmm.nc", tmp_path))
    if request.param == 2:
        bf.load(path).save(path)
    return path


@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize(
    ("folder", "kind"),
    [*product([VERSION_1], VERSION_1_KINDS), *product([VERSION_2], VERSION_2_KINDS)],
    ids=lambda value: getattr(value, "name", value),
)
def test_released_files_give_the_answers_they_gave(m, tmp_path, folder, kind, is_saved_again):
    path = folder / f"{kind}.nc"
    if is_saved_again:
        bf.load(path).save(path := tmp_path / "again.nc")
    loaded = bf.load(path, model=hand_written(m).get(kind))
    expected = json.loads((folder / "answers.json").read_text())[kind]
    found = answers(loaded.result) | (mixture_answers(loaded.result) if folder == VERSION_2 else {})
    assert found.keys() == expected.keys()
    for name, numbers in expected.items():
        np.testing.assert_allclose(found[name], numbers, rtol=1e-7, atol=1e-9)
    loaded.plot()[0].canvas.draw()
    site, observed = next(iter(loaded.result.observed().items()))
    assert loaded.sample(samples=3)[site].shape == (3, *observed.shape)


@pytest.mark.parametrize(
    "kind",
    [
        kind if kind in ("regression", "clusters") else pytest.param(kind, marks=pytest.mark.slow)
        for kind in KINDS
    ],
)
def test_a_loaded_fit_is_exactly_the_saved_one(m, tmp_path, kind):
    fit = fit_example(m, kind)
    m.save(tmp_path / "fit.nc")
    loaded = bf.load(tmp_path / "fit.nc").result
    assert (type(loaded), repr(loaded)) == (type(fit), repr(fit))
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary(), check_exact=True)
    if isinstance(fit, MixtureFit | FactorFit) and kind != "poisson_mixture":
        rows = fit.imputed
        new = (rows[["a"]], rows["b"]) if kind == "dpmm_regression" else (rows,)
        assert loaded.imputed.equals(rows)
        np.testing.assert_array_equal(loaded.score_samples(*new), fit.score_samples(*new))
        assert pd.DataFrame(loaded.simulate(5, seed=1)).equals(
            pd.DataFrame(fit.simulate(5, seed=1))
        )


def test_another_family_summarises_without_its_model_and_predicts_with_it(m):
    path = VERSION_1 / "poisson_mixture.nc"
    fit = bf.load(path).result
    assert fit.clusters["rate"].max() > 15
    with pytest.raises(ValueError, match="model="):
        fit.predict([1, 25])
    whole = bf.load(path, model=hand_written(m)["poisson_mixture"]).result
    assert len(set(whole.predict([1, 25]))) == 2


def test_arviz_opens_the_file_and_it_says_what_made_it(saved):
    loaded = bf.load(saved)
    loaded.save(saved)
    trace = arviz().from_netcdf(str(saved))
    np.testing.assert_array_equal(trace["posterior"]["alpha"], loaded.result.draws["alpha"])
    about = trace["bayesforge_lite"].attrs
    assert (about["format_version"], about["seed"]) == (2, "0")
    assert json.loads(about["priors"]) == loaded.result.priors != {}
    assert {"bayesforge_lite", "jax", "numba"} <= json.loads(about["versions"]).keys()


SAVE_UNDER_A_LIMIT = """
import gc, resource, signal, sys
from bayesforge_lite import bf
m = bf.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    m.save(sys.argv[1])
except OSError:
    gc.collect()
    print(m.result.n_clusters)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sets a POSIX limit")
def test_a_failed_save_leaves_the_old_file_whole_and_the_process_alive(tmp_path):
    saved = Path(shutil.copy(VERSION_1 / "dpmm.nc", tmp_path))
    before = saved.read_bytes()
    done = subprocess.run(
        [sys.executable, "-B", "-c", SAVE_UNDER_A_LIMIT, saved], capture_output=True
    )
    assert (done.returncode, done.stdout.strip()) == (0, b"2")
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_file_that_would_not_open_replaces_nothing(saved, monkeypatch):
    loaded, before = bf.load(saved), saved.read_bytes()
    monkeypatch.setattr(values, "_encode_array", lambda *_: {"array": "nowhere"})
    with pytest.raises(ValueError, match="would not open again"):
        loaded.save(saved)
    assert saved.read_bytes() == before


def test_a_file_that_arviz_holds_open_is_read_afresh(saved):
    held = arviz().from_netcdf(str(saved))
    held["posterior"]["alpha"].to_numpy()
    bf.load(VERSION_1 / "ibp.nc").save(saved)
    assert isinstance(bf.load(saved).result, FactorFit)


def test_a_loaded_fit_repeats_its_answers_whatever_the_rules_are_now(tmp_path, monkeypatch):
    first = bf.load(VERSION_1 / "imifa.nc")
    first.save(tmp_path / "fit.nc")
    monkeypatch.setattr("bayesforge_lite.results.mixture_fit.estimate_clusters", None)
    monkeypatch.setattr("bayesforge_lite.imifa.result.align_loadings", None)
    monkeypatch.setattr("bayesforge_lite.run.verdict.MIN_ESS", 0)
    second = bf.load(tmp_path / "fit.nc").result
    assert repr(second) == repr(first.result)
    assert second.loadings[0].equals(first.result.loadings[0])


@pytest.mark.parametrize("is_saved_again", [False, True])
def test_a_version_1_mixture_of_sticks_takes_its_model_back(m, tmp_path, is_saved_again):
    path = VERSION_1 / "sticks.nc"
    if is_saved_again:
        bf.load(path, model=sticks(m)).save(path := tmp_path / "again.nc")
    fit = bf.load(path, model=sticks(m)).result
    assert fit.draws["beta"].max() > 1 - 1e-15  # so that a draw does not give back its position
    expected = json.loads((VERSION_1 / "sticks.json").read_text())
    for name, found in (answers(fit) | {"scores": fit.score_samples([1, 25])}).items():
        np.testing.assert_allclose(found, expected[name], rtol=1e-7, atol=1e-9)
    with pytest.raises(ValueError, match="not the model that was fitted"):
        bf.load(path, model=sticks(m, alpha=0.5))


def test_the_manual_lists_every_variable_with_its_axes():
    page = (Path(__file__).parents[2] / "docs/file-format.md").read_text("utf-8")
    known_blocks()
    families = {
        name: {variable: axes for variable, (_, axes) in family.stored.variables.items()}
        for name, family in STORED_FAMILIES.items()
    }
    for group, variables in (AXES | families).items():
        listed = "".join(re.findall(rf"^\| `{group}` \|.*", page, re.M))
        for name, axes in variables.items():
            assert f"`{name}({axes.replace(' ', ', ')})`" in listed


def cut_short(path):
    path.write_bytes(path.read_bytes()[:20_000])


def change_a_number(path):
    with h5py.File(path, "r+") as file:
        file["posterior/alpha"][0, 0] += 1


def make_newer(path):
    with h5py.File(path, "r+") as file:
        file["bayesforge_lite"].attrs["format_version"] = 3


def declare_huge_arrays(path, is_ours):
    with h5py.File(path, "r+" if is_ours else "w") as file:
        group = file.require_group("posterior")
        group.pop("alpha", None)
        group.create_dataset("alpha", (10**6, 10**6), float, chunks=(10, 10))


def use_a_newer_family(path):
    contents = schema.to_contents(bf.load(path).result)
    contents["components_0"].attributes["family"] = "von_mises"
    path.write_bytes(netcdf.to_bytes(contents).getvalue())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (cut_short, "cut short"),
        (change_a_number, "damaged"),
        (lambda path: path.write_text("a,b\n1,2\n"), "not a netCDF file"),
        (lambda path: xr.Dataset({"a": 1}).to_netcdf(path, engine="h5netcdf"), "not written by"),
        (partial(declare_huge_arrays, is_ours=False), "not written by"),
        (partial(declare_huge_arrays, is_ours=True), "damaged"),
        (use_a_newer_family, "written by a newer version.*von_mises"),
        (make_newer, "newer version.*format version 3.*Upgrade"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(saved, spoil, message):
    spoil(saved)
    with pytest.raises(ValueError, match=message):
        bf.load(saved)


LABELS = st.one_of(
    st.none(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text(),
    st.dates(),
    st.sampled_from(
        [
            pd.Timestamp("2020-06-01 12:00", tz="Europe/Oslo"),
            datetime.datetime(2020, 1, 1),
            pd.Period("2020-03", "M"),
            pd.Interval(0.5, 2),
            pd.Timestamp("2020-06-01 12:00", tz="dateutil/Europe/Oslo"),
            pd.Timestamp(
                "2020-06-01 12:00", tz=datetime.timezone(datetime.timedelta(hours=2), "X")
            ),
            pd.Timedelta(days=2),
            b"\xff",
            1j,
        ]
    ),
)


def containers(inner):
    return st.lists(inner, max_size=3) | st.tuples(inner, inner)


@given(st.dictionaries(LABELS, st.recursive(LABELS, containers, max_leaves=5), max_size=4))
def test_names_and_plain_values_survive(value):
    text = json.dumps(values.encode(value, keep=None))
    assert values.decode(json.loads(text), fetch=None) == value


@pytest.mark.parametrize(
    "argument",
    [
        np.rec.fromarrays([[1, 2], ["a", "bc"], [0.5, 1.5]], names="n,text,x"),
        np.array(["a", "größe"], np.dtypes.StringDType()),
        np.arange(3, dtype=">f8"),
        np.arange(3, dtype=np.float16),
        np.array([1j, 2]),
        np.zeros((0, 2)),
        np.array(True),
        pd.date_range("2020-03-28", periods=3, tz="dateutil/Europe/Oslo").to_numpy(),
    ],
    ids=lambda array: str(array.dtype)[:12],
)
def test_any_array_among_the_arguments_comes_back(tmp_path, argument):
    fit = bf.load(VERSION_1 / "regression.nc").result
    files.save(replace(fit, source=replace(fit.source, arguments={"a": argument})), tmp_path / "f")
    found = bf.load(tmp_path / "f").data_on_model["a"]
    assert (found.dtype.kind, found.shape) == (argument.dtype.kind, argument.shape)
    assert found.tolist() == argument.tolist()
