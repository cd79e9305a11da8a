"""Run a check against a copy of the package that has errors planted in its source."""

import json
import shutil
import subprocess
import sys
from pathlib import Path


def run_with_faults(faults, code, folder):
    """The `scores` that the code sets. A fault is a file of `dpmm`, its text, and a wrong text."""
    for name in ("bayesforge_lite", "tests"):
        source = Path(__file__).parents[2] / name
        shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name, right, wrong in faults:
        path = folder / "bayesforge_lite" / "dpmm" / name
        assert path.read_text().count(right) == 1
        path.write_text(path.read_text().replace(right, wrong))
    program = f"{code}\nimport json\nprint(json.dumps(scores))"
    return json.loads(subprocess.check_output([sys.executable, "-c", program], cwd=folder))
