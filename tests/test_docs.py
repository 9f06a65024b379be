import re
from pathlib import Path
from unittest import mock

import api_page
import flags_page
import keras
import numpy as np
import pytest

import dann
from domainshift.recipes.choice import METHODS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    names = {}
    with mock.patch.dict(METHODS):  # an example registers a method
        for example in examples(page):
            exec(example, names)
    if "model" in names:
        history = names["model"].history.history
        assert np.isfinite(history["loss"]).all()
        # An example that reports accuracy trains long enough to show it.
        assert all(accuracy > 0.85 for accuracy in history.get("accuracy", [])[-1:])
    if "x_hard" in names:
        assert names["x_hard"].shape[1:] == names["x"].shape[1:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        linked = page.parent / (file or page.name)
        assert linked.exists()
        assert not heading or heading in anchors(linked)


@pytest.mark.parametrize("generator", [api_page, flags_page], ids=["api", "flags"])
def test_generated_pages_are_current(generator):
    assert generator.PAGE.read_text(encoding="utf-8") == generator.page(), "Run `make docs`."


def test_a_new_script_is_listed_with_its_flags(tmp_path):
    (tmp_path / "new.py").write_text(
        '"""Does a thing."""\n'
        "from absl import flags\n"
        'flags.DEFINE_string("file", None, "In|out.", required=True)\n'
        'flags.DEFINE_enum("pace", "slow", ["slow", "fast"], "How.")\n'
        'flags.DEFINE_list("sides", ["1", "2"], "Lengths.")\n'
        'flags.DEFINE_integer("count", 0, "How many.", lower_bound=0)\n'
    )
    assert flags_page.page(tmp_path).split("## new\n\n")[1].splitlines() == [
        *("```text", "Does a thing.", "```", ""),
        "| Flag | Takes | Default | Meaning |",
        "|---|---|---|---|",
        r"| `--file` | text | required | In\|out. |",
        "| `--pace` | `slow`, `fast` | `slow` | How. |",
        "| `--sides` | a list | `1,2` | Lengths. |",
        "| `--count` | a non-negative integer | `0` | How many. |",
    ]


def test_a_new_public_name_is_listed_with_its_arguments(monkeypatch):
    def added(x: int, *, step=print, other=object()):  # noqa: B008
        """Two
        lines.

        The rest.
        """

    monkeypatch.setattr(dann, "added", added, raising=False)
    monkeypatch.setattr(dann, "__all__", ["added"])
    assert "\n- **`added`**`(x, *, step=print, other=object())` Two lines.\n" in api_page.page()
