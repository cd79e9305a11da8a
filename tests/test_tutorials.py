"""Run every notebook and script in `tutorials/`, as a student would.

With `BAYESFORGE_STORE_OUTPUTS=1`, each notebook that passes is stored with its new outputs.
"""

import os
import re
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pytest

jupyter_client = pytest.importorskip("jupyter_client")
nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

pytestmark = [pytest.mark.slow, pytest.mark.tutorials]

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOKS = sorted((ROOT / "tutorials").glob("*.ipynb"))
SCRIPTS = sorted((ROOT / "tutorials").glob("*.py"))
TIMEOUT = 900  # seconds; a first fit may have to compile its sampler on a busy machine
MAX_BYTES = 1_000_000

WARNING = re.compile(r"Warning: ")
PROGRESS_BAR = re.compile(r"(\r\d+ chains?:[^\r\n]*)+\n?")
LOCAL_PATH = re.compile(r"(?<![\w<./])(/[\w.-]+){2,}|\b[A-Z]:\\")


def execute(notebook, folder):
    """Run the cells in place, and fail on an error or a warning."""
    # With no folders to search, the only kernel is the current interpreter's.
    kernels = jupyter_client.kernelspec.KernelSpecManager(kernel_dirs=[])
    manager = jupyter_client.AsyncKernelManager(kernel_spec_manager=kernels)
    client = nbclient.NotebookClient(notebook, manager, timeout=TIMEOUT, record_timing=False)
    client.execute(
        cwd=str(folder),
        env=os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"},
        cleanup_kc=True,
    )
    errors = [output.text for output in outputs_of(notebook) if output.get("name") == "stderr"]
    assert not WARNING.search("".join(errors)), "".join(errors)


def clean(notebook):
    """Drop what only a live run needs: progress bars, notices, and this Python's details."""
    notebook.metadata.language_info = {"name": "python"}
    for cell in code_cells(notebook):
        # A notice can interrupt a progress bar, which must be whole to be recognised.
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        kept = []
        for stream, outputs in groupby(cell.outputs, lambda output: output.get("name")):
            if stream is None:
                kept += outputs
            else:
                text = PROGRESS_BAR.sub("", "".join(output.text for output in outputs))
                kept += [nbformat.v4.new_output("stream", text=text)] if text.strip() else []
        cell.outputs = kept


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs_of(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def check_reads_well(notebook):
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    outputs = outputs_of(notebook)
    assert any("image/png" in output.get("data", {}) for output in outputs)
    for output in outputs:
        text = output.get("text") or output.data["text/plain"]
        assert output.get("name") != "stderr"
        assert not re.search(r"\r|\d%\||Compiling| at 0x|<Axes", text)
        assert not LOCAL_PATH.search(text)
    assert len(nbformat.writes(notebook)) < MAX_BYTES


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    execute(notebook, tmp_path)
    clean(notebook)
    check_reads_well(notebook)
    if os.environ.get("BAYESFORGE_STORE_OUTPUTS") == "1":
        nbformat.write(notebook, path)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_stored_notebook_reads_well_and_is_listed(path):
    check_reads_well(nbformat.read(path, as_version=4))
    for page in ("tutorials/README.md", "docs/course.md"):
        assert path.name in (ROOT / page).read_text(encoding="utf-8")


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_script_runs(path, tmp_path):
    done = subprocess.run(
        [sys.executable, path],
        cwd=tmp_path,
        env=os.environ | {"MPLBACKEND": "Agg"},
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT,
    )
    assert done.returncode == 0, done.stderr
    assert not WARNING.search(done.stderr), done.stderr


@pytest.mark.parametrize(
    ("source", "failure"),
    [
        ("1 / 0", nbclient.exceptions.CellExecutionError),
        ("import warnings; warnings.warn('planted')", AssertionError),
    ],
    ids=["error", "warning"],
)
def test_a_planted_fault_is_caught(source, failure, tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    with pytest.raises(failure, match=r"ZeroDivisionError|planted"):
        execute(notebook, tmp_path)


def test_each_figure_is_under_its_own_cell_when_the_first_is_ours(tmp_path):
    ours = "m.models.dpmm.plot_assignments([0, 1, 0]);"
    sources = ["from bayesforge_lite import bf; m = bf()", ours]
    sources += ["import matplotlib.pyplot as plt; plt.plot([1, 2]);", ours, "1"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    execute(notebook, tmp_path)
    figures = [sum("image/png" in out.get("data", {}) for out in c.outputs) for c in notebook.cells]
    assert figures == [0, 1, 1, 1, 0]
