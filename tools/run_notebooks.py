"""Runs the notebooks named on the command line, and saves each with its new outputs."""

import sys
import tempfile
from pathlib import Path

import nbclient
import nbformat


def executed(path: Path) -> nbformat.NotebookNode:
    """The notebook after a run in an empty folder, on this Python. A failed cell raises."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        client = nbclient.NotebookClient(notebook, record_timing=False, coalesce_streams=True)
        client.execute(cwd=folder)
    return notebook


def save_without_logs(notebook: nbformat.NotebookNode, path: Path) -> None:
    # TensorFlow writes notes on the machine to stderr as it loads, whatever its log level.
    for cell in notebook.cells:
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        save_without_logs(executed(path), path)
