import re
import signal
import subprocess
import threading
import time
import venv
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest

from tests.julia.launch import BRIDGE, MARKS, ROOT, SHARED, launch_options, need, run_julia

pytestmark = MARKS


def saved_figures(output):
    paths = re.findall(r"^Saved the figure as (.+)$", output, re.MULTILINE)
    return [matplotlib.image.imread(path) for path in paths]


def test_the_packages_own_tests_pass(tmp_path):
    done = run_julia(BRIDGE / "test" / "runtests.jl", folder=tmp_path)
    assert re.search(r"^  prebuilt +\| +\d+", done.stdout, re.MULTILINE)


def test_the_pages_listing_gives_the_python_listings_fit(tmp_path):
    pages = SHARED / "pages"
    need(pages.is_dir(), "the reference pages (../shared) are not here")
    # Both run in Julia's process, where make_blobs rounds a few cells differently from Python's.
    afterwards = f"""
        python = pyimport("runpy").run_path(raw"{pages / "dpmm_page.py"}")["m"]
        savez = pyimport("numpy").savez
        savez("julia"; m.result.labels, posterior_draws(m)...)
        savez("python"; python.result.labels, posterior_draws(BayesForge.Handle(python))...)
    """
    done = run_julia("--load", pages / "dpmm_page.jl", "--eval", afterwards, folder=tmp_path)
    assert "FitWarning" not in done.stderr
    assert "100%" in done.stderr  # the progress bar
    (figure,) = saved_figures(done.stdout)
    assert figure[..., :3].std() > 0.05

    with np.load(tmp_path / "julia.npz") as julia, np.load(tmp_path / "python.npz") as python:
        assert len(np.unique(julia["labels"])) == 8
        assert set(julia) == set(python) == {"labels", "alpha", "beta", "w", "mu", "sigma", "Lcorr"}
        for name in python:
            np.testing.assert_array_equal(julia[name], python[name], err_msg=name)


def test_the_tutorial_recovers_what_it_simulated(tmp_path):
    done = run_julia(ROOT / "tutorials" / "from_julia.jl", folder=tmp_path)
    assert "FitWarning" not in done.stderr
    slope = float(re.search(r"each hour of light: (\S+) cm", done.stdout)[1])
    assert slope == pytest.approx(2, abs=0.3)
    assert "Kinds of seed: 3\n" in done.stdout
    assert len(saved_figures(done.stdout)) == 2


def test_a_multilevel_chapter_recovers_what_was_simulated(tmp_path):
    done = run_julia(ROOT / "tutorials" / "multilevel.jl", folder=tmp_path)
    assert "FitWarning" not in done.stderr
    change, known, new = map(float, re.findall(r"(?:afternoon|cafe): (\S+)", done.stdout))
    assert change == pytest.approx(-1, abs=0.3)
    assert known == pytest.approx(0.5, abs=0.1)
    assert new == pytest.approx(np.hypot(1, 0.5), abs=0.3)
    assert len(saved_figures(done.stdout)) == 1


def test_the_manuals_examples_run(tmp_path):
    manual = (ROOT / "docs" / "julia.md").read_text()
    blocks = re.findall(r"^```julia\n(.*?)^```", manual, re.MULTILINE | re.DOTALL)
    script = tmp_path / "manual.jl"
    script.write_text("\n".join(block for block in blocks if "Pkg." not in block))
    assert saved_figures(run_julia(script, folder=tmp_path).stdout)


def test_ctrl_c_stops_a_fit_and_leaves_both_languages_working(tmp_path):
    options = launch_options([Path(__file__).with_name("interrupted.jl")], tmp_path)
    cues, output = ["4 chains:", "waiting"], ""
    with subprocess.Popen(**options, stderr=subprocess.PIPE) as julia:
        watchdog = threading.Timer(600, julia.kill)
        watchdog.start()
        while letter := julia.stderr.read(1):  # the progress bar does not end its line
            output += letter
            if cues and output.endswith(cues[0]):
                cues.pop(0)
                time.sleep(1)
                julia.send_signal(signal.SIGINT)
        watchdog.cancel()
    lines = [line.strip() for line in output.splitlines()]
    assert "the fit ended with InterruptException" in lines
    assert "the next fit has 4000 draws" in lines
    assert "the wait ended with InterruptException" in lines
    assert julia.returncode == 0


def test_a_python_without_the_package_is_named_with_the_remedy(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    python = tmp_path / "bare" / "bin" / "python"
    options = launch_options(["--eval", "using BayesForge"], tmp_path, python)
    options["env"].pop("PYTHONPATH", None)
    done = subprocess.run(**options, capture_output=True, timeout=1800)
    assert done.returncode != 0
    assert f"{python}, lacks bayesforge_lite" in done.stderr
    assert f"{python} -m pip install {ROOT}" in done.stderr
