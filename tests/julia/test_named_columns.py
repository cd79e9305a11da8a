"""Julia's NamedTuple and Dict tables reach Python as mappings."""

import numpy as np
import pytest

from bayesforge_lite.data.table import read_table


def test_a_mapping_of_columns_is_a_table_matched_by_name():
    table = read_table({"east": np.array([1.0, 2.0]), "north": [3, None]})
    assert table.columns == ("east", "north")
    np.testing.assert_array_equal(table.values, [[1, 3], [2, np.nan]])
    np.testing.assert_array_equal(table.match({"north": [5, 7], "east": [6, 8]}), [[6, 5], [8, 7]])
    np.testing.assert_array_equal(table.match({"north": 5, "east": 6}), [[6, 5]])
    with pytest.raises(ValueError, match="lack the columns"):
        table.match({"north": [5]})
