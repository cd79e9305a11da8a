from functools import partial

import pytest


@pytest.fixture
def dpmm(m):
    return partial(m.models.dpmm.fit, progress_bar=False)
