import datetime
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from bayesforge_lite import FactorFit, MixtureFit, bf
from bayesforge_lite.results.arviz_bridge import arviz
from bayesforge_lite.storage import codec
from tests.storage.examples import KINDS, answers, fit_example, hand_written

# Some were written on Python 3.11 and some on 3.12, so each of CI's Pythons reads the other's.
VERSION_1 = Path(__file__).parent / "version_1"


@pytest.fixture
def saved(tmp_path):
    return Path(shutil.copy(VERSION_1 / "dpmm.nc", tmp_path))


@pytest.mark.parametrize("kind", KINDS)
def test_version_1_files_give_the_answers_they_gave(m, kind):
    loaded = bf.load(VERSION_1 / f"{kind}.nc", model=hand_written(m).get(kind))
    expected = json.loads((VERSION_1 / "answers.json").read_text())[kind]
    found = answers(loaded.result)
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-7, atol=1e-9)
    loaded.plot()[0].canvas.draw()
    site, observed = next(iter(loaded.result.observed().items()))
    assert loaded.sample(samples=3)[site].shape == (3, *observed.shape)


@pytest.mark.parametrize(
    "kind",
    [
        kind if kind == "regression" else pytest.param(kind, marks=pytest.mark.slow)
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
    assert (about["format_version"], about["seed"]) == (1, "0")
    assert json.loads(about["priors"]) == loaded.result.priors != {}
    assert {"bayesforge_lite", "jax", "numba"} <= json.loads(about["versions"]).keys()


def test_a_failed_save_leaves_the_old_file_whole(saved, monkeypatch):
    def fail_halfway(_, path, **__):
        Path(path).write_bytes(b"half")
        raise OSError("No space left on device")

    loaded, before = bf.load(saved), saved.read_bytes()
    monkeypatch.setattr(xr.DataTree, "to_netcdf", fail_halfway)
    with pytest.raises(OSError, match="No space"):
        loaded.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def cut_short(path):
    path.write_bytes(path.read_bytes()[:20_000])


def change_a_number(path):
    with h5py.File(path, "r+") as file:
        file["posterior/alpha"][0, 0] += 1


def make_newer(path):
    with h5py.File(path, "r+") as file:
        file["bayesforge_lite"].attrs["format_version"] = 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (cut_short, "cut short"),
        (change_a_number, "damaged"),
        (lambda path: path.write_text("a,b\n1,2\n"), "not a netCDF file"),
        (lambda path: xr.Dataset({"a": 1}).to_netcdf(path, engine="h5netcdf"), "not written by"),
        (make_newer, "format version 2.*Upgrade"),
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
        ]
    ),
)


def containers(inner):
    return st.lists(inner, max_size=3) | st.tuples(inner, inner)


@given(st.dictionaries(LABELS, st.recursive(LABELS, containers, max_leaves=5), max_size=4))
def test_names_and_plain_values_survive(value):
    text = json.dumps(codec.encode(value, keep=None))
    assert codec.decode(json.loads(text), fetch=None) == value
