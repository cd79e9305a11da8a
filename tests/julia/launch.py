"""Find a Julia that can load the bridge, and start it.

Julia always runs in a process of its own: pytest's fault handler would crash its collector.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BRIDGE = ROOT / "julia_bridge"
SHARED = ROOT.parent / "shared"
IS_REQUIRED = os.environ.get("BAYESFORGE_REQUIRE_JULIA") == "1"
NO_JULIA = "no Julia with the bridge's dependencies is set up here; see docs/julia.md"


def find_command():
    # offline-julia downloads Julia, so it is used only on request.
    if IS_REQUIRED and (offline := SHARED / "julia" / "offline-julia").exists():
        return [str(offline)]
    if shutil.which("julia") and (BRIDGE / "Manifest.toml").exists():
        return ["julia", "--startup-file=no", f"--project={BRIDGE}"]
    return None


COMMAND = find_command()
# Without Julia the tests are quick, so plain `pytest` reports that it skipped them.
MARKS = [pytest.mark.julia, *([pytest.mark.slow] if COMMAND else [])]
MARKS.append(pytest.mark.xdist_group("julia"))  # one worker sets Julia up for all of them


def need(is_here, reason):
    if not is_here:
        (pytest.fail if IS_REQUIRED else pytest.skip)(reason)


def launch_options(arguments, folder, python=sys.executable):
    """What `subprocess` needs to run Julia in `folder`, on that Python."""
    need(COMMAND, NO_JULIA)
    environment = os.environ | {
        "PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}",
        "JULIA_PYTHONCALL_EXE": str(python),
        "JULIA_CONDAPKG_BACKEND": "Null",
        "JULIA_BRIDGE": str(BRIDGE),
        "MPLBACKEND": "Agg",
    }
    command = [*COMMAND, *map(str, arguments)]
    return {"args": command, "cwd": folder, "env": environment, "encoding": "utf-8"}


def run_julia(*arguments, folder):
    """Run Julia to a successful end."""
    done = subprocess.run(**launch_options(arguments, folder), capture_output=True, timeout=1800)
    assert done.returncode == 0, f"{shlex.join(done.args)}\n{done.stdout}\n{done.stderr}"
    return done
