"""What can be tried only on a copy of the package: adding a family, and upgrading it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def package(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "bayesforge_lite", tmp_path / "bayesforge_lite", ignore=ignore)


def output_of(script, package):
    variables = os.environ | {"XDG_CACHE_HOME": str(package.parent / "cache")}
    variables.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-B", "-c", script]
    return subprocess.check_output(command, cwd=package.parent, env=variables, text=True).split()


FIT_WAITS = """
import numpy as np
from bayesforge_lite import bf
waits = np.random.default_rng(0).exponential(np.repeat([1, 1000], [120, 80]))
m = bf(rand_seed=0)
m.models.dpmm.fit(waits, family="exponential", progress_bar=False)
m.save("fit.nc")
fit = bf.load("fit.nc").result
print(*fit.clusters["rate"], *fit.predict([0.5, 500]))
"""


@pytest.mark.slow
def test_one_module_adds_a_family(package):
    shutil.copy(ROOT / "tests/dpmm/exponential_family.py", package / "dpmm/families")
    found = list(map(float, output_of(FIT_WAITS, package)))
    assert found == pytest.approx([1, 0.001, 0, 1], rel=0.3)


CALLER = """
from bayesforge_lite.callee import VALUE
from bayesforge_lite.numerics.compiled import kernel
@kernel
def value():
    return VALUE
"""
CALL = "from bayesforge_lite.caller import value; print(value(), len(value.stats.cache_hits))"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache by XDG_CACHE_HOME")
def test_an_upgrade_of_a_read_only_install_runs_new_kernels(package):
    (package / "__pycache__").touch()  # a file in the folder's place stops even the superuser
    (package / "caller.py").write_text(CALLER)
    (package / "callee.py").write_text("VALUE = 1")
    assert [output_of(CALL, package) for _ in range(2)] == [["1", "0"], ["1", "1"]]
    (package / "callee.py").write_text("VALUE = 2")
    assert output_of(CALL, package) == ["2", "0"]
