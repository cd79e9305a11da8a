import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesforge_lite.columns.selection import select_columns
from bayesforge_lite.data.scales import check_reach, measure_columns
from bayesforge_lite.data.table import read_table

NOISE = np.random.default_rng(0).normal(size=(200, 3))


@given(st.floats(-150, 150), st.floats(-1e6, 1e6))
def test_scales_follow_the_units(exponent, shift):
    values, factor = np.c_[NOISE[:, 0], np.round(2 * NOISE[:, 1])], 10**exponent
    plain, moved = measure_columns(values), measure_columns((values + shift) * factor)
    assert moved.spread / factor == pytest.approx(plain.spread)
    assert moved.step == pytest.approx(plain.step)
    assert plain.step * plain.spread == pytest.approx([0, 1])


def test_wild_values_do_not_set_the_scale():
    values = NOISE.copy()
    values[:3] = 1e9
    assert measure_columns(values).spread == pytest.approx(1, abs=0.15)
    assert select_columns(read_table(values), {})[1] == {}


@pytest.mark.parametrize("column", [np.repeat([1.5, 7.1], 50), np.arange(100.0)])
def test_a_grid_needs_several_values_and_ties(column):
    assert measure_columns(column[:, None]).step == 0


def test_useless_columns_are_named_and_can_be_restored():
    frame = pd.DataFrame(NOISE * [1, 1e3, 1] + 50, columns=["a", "b", "c"])
    frame.insert(2, "sum", frame.a + frame.b)
    table = read_table(frame.assign(same=4.0, gone=np.nan))
    selection, reasons = select_columns(table, {})
    assert selection.kept.tolist() == [0, 1, 3]
    assert reasons == {2: "fixed by other columns", 4: "constant", 5: "wholly missing"}
    np.testing.assert_allclose(selection.restore(selection.pick(table.values)), table.values)


def test_wide_data_keep_their_columns():
    wide = np.random.default_rng(1).normal(size=(20, 100))
    assert len(select_columns(read_table(wide), {})[0].kept) == 100


def test_hopeless_data_are_refused():
    with pytest.raises(ValueError, match="too few rows"):
        select_columns(read_table(NOISE[:1]), {})
    with pytest.raises(ValueError, match="No column varies"):
        select_columns(read_table(np.ones((9, 2))), {})
    table = read_table(np.r_[NOISE[:, 0], 1e37])
    with pytest.raises(ValueError, match=r"row 200.*NaN"):
        check_reach(table, measure_columns(table.values))
