import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bayesforge_lite.data.table import read_table

FRAME = pd.DataFrame(
    {"size": [1.5, None, 3.0], "kind": ["b", "a", None], "count": pd.array([1, 2, None], "Int64")},
    index=["x", "y", "z"],
)


@given(arrays(float, (4, 3), elements=st.floats(allow_infinity=False)), st.permutations("abc"))
def test_new_rows_are_matched_by_name(values, order):
    frame = pd.DataFrame(values, columns=list("abc"))
    np.testing.assert_array_equal(
        read_table(frame).match(frame[order].assign(extra="text")), values
    )


def test_a_table_goes_back_to_the_form_it_came_in():
    table = read_table(FRAME, categorical=["kind"])
    np.testing.assert_array_equal(table.values, [[1.5, 1, 1], [np.nan, 0, 2], [3, np.nan, np.nan]])
    back = table.dress(table.values, same_rows=True)
    assert back.loc["x"].tolist() == [1.5, "b", 1]
    assert back.isna().equals(FRAME.isna())
    assert read_table([1, 2]).dress(np.zeros((5, 1))).shape == (5,)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FRAME, "'kind' holds text, such as 'b'"),
        (np.array([[1, 2], [3, np.inf]]), "row 1, column 1 is infinite"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.zeros((0, 2)), "empty"),
        ("data.csv", "not a str"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than once"),
        (pd.Series(pd.date_range("2020", periods=2), name="day"), "'day' holds datetime"),
    ],
)
def test_bad_tables_are_explained(data, message):
    with pytest.raises(ValueError, match=message):
        read_table(data)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FRAME[["size", "kind"]], r"lack the columns \['count'\]"),
        (np.zeros((2, 2)), "have 2 columns"),
    ],
)
def test_bad_new_rows_are_explained(rows, message):
    with pytest.raises(ValueError, match=message):
        read_table(FRAME, categorical=["kind"]).match(rows)
