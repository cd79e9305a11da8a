"""`m.transform` repeats `m.scale` and `m.index`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesforge_lite import bf

RAW = pd.DataFrame({"body mass": [52.0, 60, 71, 95], "day": ["Tue", "Mon", "Wed", "Mon"]})


def prepared(table=RAW):
    m = bf()
    m.data(table)
    m.scale("body_mass")
    m.index("day")
    return m


@given(
    rows=st.lists(st.integers(0, 3), min_size=1, max_size=6),
    unit=st.sampled_from([1e-6, 1, 1e6]),
    times=st.integers(0, 2),
)
def test_fitted_rows_come_out_as_they_stand_in_the_table(rows, unit, times):
    raw = RAW.assign(**{"body mass": RAW["body mass"] * unit})
    m = prepared(raw)
    for _ in range(times):  # as when a notebook's cell is run again, after dropping rows
        m.df = m.df.sort_values("body_mass")
        m.scale("body_mass")
    found = m.transform(raw.iloc[rows])
    pd.testing.assert_frame_equal(found, m.df.loc[rows], atol=1e-9)
    np.testing.assert_allclose(m.unscale("body_mass", found.body_mass), raw["body mass"][rows])


def test_new_groups_take_the_next_numbers():
    found = prepared().transform({"day": ["Sun", "Wed", "Fri", "Sun"]})
    assert found["index_day"].tolist() == [3, 2, 4, 3]


def test_a_number_and_its_text_are_one_level(m):
    m.data({"subject": [310, 308]})
    m.index("subject")
    assert m.transform({"subject": ["310", 308.0]})["index_subject"].tolist() == [1, 0]


def test_what_cannot_be_repeated_is_refused():
    m = prepared()
    with pytest.raises(ValueError, match="scaled already"):
        m.transform(m.transform(RAW))
    with pytest.raises(ValueError, match=r"missing in the rows \[1\]"):
        m.transform({"day": ["Mon", None]})
    m.df["body_mass"] *= 2
    m.df["index_day"] += 1
    with pytest.raises(ValueError, match=r"\['body_mass', 'day'\] changed after"):
        m.transform(RAW)


def test_a_replaced_table_forgets_the_old_ones_scale():
    m = prepared()
    m.df = pd.DataFrame({"body_mass": [0.0, 10, 20]})
    assert m.transform({"body_mass": [30.0]})["body_mass"].tolist() == [30]
    m.scale("body_mass")
    assert m.transform({"body_mass": [30.0]})["body_mass"].tolist() == [2]
