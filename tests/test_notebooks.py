import re
from pathlib import Path

import nbformat
import pytest
from run_notebooks import executed

FOLDER = Path(__file__).parent.parent / "notebooks"
LARGEST_FILE = 400_000
each_notebook = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*.ipynb")), ids=lambda p: p.stem
)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def text(notebook):
    shown = (o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs(notebook))
    return "\n".join(shown)


def require_dann_to_gain(printed):
    source_only, adapted = map(float, re.findall(r"([\d.]+)%$", printed, re.MULTILINE))
    assert adapted > source_only + 5


def require_the_rise_to_fall_with_gamma(printed):
    low, middle, high = map(float, re.findall(r"^ *\d+ +([\d.]+) ", printed, re.MULTILINE))
    assert low > middle > high > 0


def require_equal_sides_of_the_duality(printed):
    primal, dual = map(float, re.findall(r": +(\d\.\d{8})", printed))
    assert primal == pytest.approx(dual, abs=1e-6)


# What a notebook's prose says of its printed numbers.
CLAIMS = {
    "dann": require_dann_to_gain,
    "figure1": require_the_rise_to_fall_with_gamma,
    "theory": require_equal_sides_of_the_duality,
}


@each_notebook
def test_runs_and_draws_its_saved_pictures(path):
    fresh = executed(path)
    assert pictures(fresh) == pictures(nbformat.read(path, 4)) > 0
    assert re.findall(r"\w+Warning: .*", text(fresh)) == []
    if path.stem in CLAIMS:
        CLAIMS[path.stem](text(fresh))


@each_notebook
def test_is_saved_from_one_clean_run_on_the_sample(path):
    saved = nbformat.read(path, 4)
    cells = code_cells(saved)
    assert cells[0].source.startswith("DATA_DIR = None  # ")
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert [output for output in outputs(saved) if output.get("name") == "stderr"] == []
    assert re.findall(r"(?<![\w.])/\w+/\S+", text(saved)) == [], "an absolute path"
    assert path.stat().st_size < LARGEST_FILE


@each_notebook
def test_links_lead_to_files(path):
    prose = "\n".join(c.source for c in nbformat.read(path, 4).cells if c.cell_type == "markdown")
    links = re.findall(r"\]\((?!http)([^)#]+)", prose)
    assert [link for link in links if not (FOLDER / link).exists()] == []
