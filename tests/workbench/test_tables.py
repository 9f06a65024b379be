import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from domainshift.report import tables

MARKS = st.text(r"ab1 .\`*_[]()<>|&;~$#!+-=:" + "\n猫", min_size=1, max_size=12).filter(str.split)


def test_the_three_files(tmp_path):
    header, rows = ["Set", "a_b"], [["=1+1", "5.0 ± 0.1"], ["[x] 100%", "<b>--"]]
    markdown, sheet, latex = tables.write(tmp_path / "v1.2", header, rows, "1. A & B")
    assert markdown.read_text("utf-8").splitlines() == [
        r"| Set        |      a\_b |",
        r"| ---------- | --------: |",
        r"| =1+1       | 5.0 ± 0.1 |",
        r"| \[x\] 100% |   \<b\>-- |",
        "",
        r"1\. A \& B",
    ]
    lines = sheet.read_text("utf-8").splitlines()
    assert list(csv.reader(lines)) == [header, ["'=1+1", "5.0 ± 0.1"], rows[1]]
    assert latex.name == "v1.2.tex"
    assert latex.read_text("utf-8").splitlines()[2:-3] == [
        r"\caption{1. A \& B}",
        r"\begin{tabular}{lr}",
        r"\hline",
        r"Set & a\_b \\",
        r"\hline",
        r"=1+1 & 5.0 $\pm$ 0.1 \\",
        r"{[}x{]} 100\% & \textless{}b\textgreater{}-{}- \\",
    ]


@given(st.lists(MARKS, min_size=5, max_size=5))
def test_markdown_reads_back_as_the_same_plain_text(texts):
    written = tables.markdown(texts[:2], [texts[2:4]], texts[4])
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(written)
    read = [[(c.type, c.content) for c in t.children] for t in tokens if t.type == "inline"]
    assert read == [[("text", " ".join(text.split()))] for text in texts]


@pytest.mark.parametrize(("header", "row"), [("aa", "12"), ("ab", "1")])
def test_a_table_that_would_lose_a_cell_is_refused(header, row, tmp_path):
    with pytest.raises(ValueError, match=r"distinct|shorter"):
        tables.write(tmp_path / "table", list(header), [list(row)], "")
    assert list(tmp_path.iterdir()) == []
