"""The report, `diagnose`, `benchmark` and TensorBoard."""

import csv
import json
import shlex
import sys
from html.parser import HTMLParser
from pathlib import Path

import keras
import numpy as np
import pytest
from scenes import write_scene_folder
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ada
import dann
from domainshift import networks
from domainshift.runs import training

NAMES = ["<script>alert(1)</script>", "$x_1$ $\\bad$", "猫"]
DANN = "train --method=dann --source=source.csv --target=target.csv --steps=40 --out=run --report"


class Page(HTMLParser):
    """Reading one checks that it runs and fetches nothing."""

    def __init__(self, path):
        super().__init__()
        self.texts, self.pictures = [], []
        self.feed(Path(path).read_text("utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attrs):
        assert tag not in ("script", "link", "a")
        if tag == "img":
            assert dict(attrs)["src"].startswith("data:image/")
            self.pictures.append(dict(attrs)["alt"])

    def handle_data(self, data):
        self.texts.append(data)


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def logged_steps(folder, tag):
    return [event.step for event in EventAccumulator(str(folder)).Reload().Tensors(tag)]


def test_source_only_never_endangers_the_model(script, tables, tmp_path, monkeypatch):
    for path in tmp_path.glob("*.csv"):
        text = path.read_text("utf-8")
        for old, new in zip(tables, NAMES, strict=False):
            text = text.replace(old, new)
        path.write_text(text, "utf-8")
    line, errors = f"{DANN} --eval=target.csv", [KeyboardInterrupt(), FloatingPointError("NaN")]
    train = training.train

    def failing(recipe, *rest):
        if errors and not recipe.uses_target:
            raise errors.pop(0)
        return train(recipe, *rest)

    monkeypatch.setattr(training, "train", failing)
    assert script(f"{line} --tensorboard", fails=True) == 130
    finished = {path: path.read_bytes() for path in Path("run").glob("*.*")}
    assert sorted(path.name for path in finished) == ["model.keras", "result.json"]
    (logs,) = Path("run/tensorboard").glob("*/1/train")
    assert logged_steps(logs, "epoch_validation_accuracy") == list(range(4, 41, 4))
    script(line)
    assert "source-only failed: NaN" in Page("run/report.html").text
    script(line)
    assert {path: path.read_bytes() for path in finished} == finished

    page = Page("run/report.html")
    own, other = (
        json.loads(Path(f, "result.json").read_text()) for f in ("run", "run/source_only")
    )
    assert (other["recipe"], other["unlabelled"]) == (own["recipe"] | {"strengths": [0]}, None)
    assert f"target.csv it is right {own['accuracy']['target.csv']:.1%}" in page.text
    assert f"Source-only gets {other['accuracy']['target.csv']:.1%}" in page.text
    assert "The training saw 90 of the 90 inputs" in page.text
    assert set(NAMES) <= set(page.texts)
    assert {"Source-only: both domains as points", "Loss by step"} <= set(page.pictures)


def test_views_and_no_target_labels(script, digits):
    data = "--source=data/mnist_train.npz --target=data/usps_test.npz --validation=0"
    script(f"train {data} --network=mnist --steps=2 --out=run --report --nosource_only")
    page = Page("run/report.html")
    assert "its accuracy on the target is unknown" in page.text
    assert "The accuracy on usps_test cannot be known" in page.text
    assert page.pictures.count("Generated") == 8
    assert not Path("run/source_only").exists()


def test_a_bare_install_says_that_the_report_is_left_out(script, tables, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert "The report was left out. For it, run `pip install jinja2`" in script(DANN)
    assert sorted(path.name for path in Path("run").iterdir()) == ["model.keras", "result.json"]


def test_a_thousand_classes_and_a_run_that_is_source_only(script):
    label = np.arange(3000) % 1000
    x = np.random.default_rng(0).normal(size=(1000, 16))[label]
    header = ",".join([*"abcdefghijklmnop", "label"])
    np.savetxt("many.csv", np.c_[x, label], "%g", ",", header=header, comments="")
    script("train --method=erm --source=many.csv --validation=0.3 --steps=200 --out=run --report")
    page = Page("run/report.html")
    assert "The confusion matrix of 1000 classes" in page.pictures
    assert "itself source-only" in page.text
    assert not Path("run/source_only").exists()


def test_an_ensemble_of_segmentations(script, tmp_path, monkeypatch):
    def small(classes, backbone, shape):
        convolutions = [keras.layers.Conv2D(width, 1) for width in (8, classes)]
        return keras.Sequential([keras.Input(shape), *convolutions])

    monkeypatch.setattr(networks, "fcn", small)
    write_scene_folder(tmp_path / "day")
    write_scene_folder(tmp_path / "fog", seed=1, condition="FOG")
    method = "--method=ada --gamma=1,0.1 --eta=1 --ascent_steps=1 --steps=30 --learning_rate=0.05"
    data = "--task=segmentation --size=32,32 --source=day --eval=fog"
    script(f"train {data} {method} --workers=1 --out=run --report")
    page, record = Page("run/report.html"), json.loads(Path("run/result.json").read_text())
    assert f"On 8 frames of fog its mIoU is {record['miou']['fog']:.1%}" in page.text
    assert "this ensemble has 2" in page.text
    assert page.pictures.count("Truth: its classes") == 4
    assert page.pictures.count("Difference, amplified") == 8


def test_diagnose_finds_the_moved_column_and_the_outlier(script):
    random = np.random.default_rng(0)
    source, target, same = random.normal(size=(3, 120, 2))
    target[:, 1] += 2.5
    target[7] = 50
    np.savetxt(
        "a.csv", np.c_[source, source[:, 0] > 0], "%g", ",", header="x,<y>,label", comments=""
    )
    for name, values in {"it's.csv": target, "same.csv": same}.items():
        np.savetxt(name, values, "%g", ",", header="x,<y>", comments="")
    said = script("diagnose --source=a.csv --target=it's.csv --sample=100 --out=out")
    (command,) = (shlex.split(line) for line in said.splitlines() if "domainshift" in line)
    assert command[1:4] == ["train", "--source=a.csv", "--target=it's.csv"]
    _, *ranked = rows("out/target_examples.csv")
    assert (len(ranked), ranked[-1][:2]) == (120, ["7", "0.0"])
    assert "Shift <y>" in Page("out/diagnosis.html").text

    script(" ".join([*command[1:], "--steps=2"]))
    said = script("diagnose --source=a.csv --target=same.csv --model=out/run --out=out")
    assert "The domains look alike." in said
    assert "--target" not in said
    assert "Replaced" in said


def test_benchmark(script, tables):
    line = "benchmark --sources=source.csv --targets=target.csv --steps=4 --workers=1 --out=out"
    script(f"{line} --methods=erm --runs=2")
    assert "2 finished, 2 to train" in script(f"{line} --methods=erm,dann --runs=2")
    records = [json.loads(path.read_text()) for path in Path("out/records").glob("*.json")]
    cells = []
    for method in ("erm", "dann"):
        own = [100 * r["accuracy"]["target.csv"] for r in records if r["key"].startswith(method)]
        cells.append(f"{np.mean(own):.1f} ± {np.std(own, ddof=1):.1f}")
    assert rows("out/benchmark.csv")[1:] == [["source.csv", "target.csv †", *cells]]
    for name in ("out/benchmark.md", "out/benchmark.tex"):
        text = Path(name).read_text("utf-8")
        assert "last checkpoint, and target labels choose nothing" in text
        assert "also unlabelled training inputs of dann." in text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (DANN, "report.html exists"),
        ("diagnose --source=source.csv --target=target.csv --out=run", "diagnosis.html exists"),
        ("benchmark --sources=source.csv,target.csv --out=run", "benchmark.md exists"),
        ("benchmark --sources=source.csv --out=new", "no target but the source"),
        ("benchmark --sources=source.csv --methods=best --out=new", "expected some of"),
        ("benchmark --sources=a.csv,b.csv --unlabelled=c.csv --out=new", "one for each"),
    ],
)
def test_mistakes_come_before_any_training(line, message, script, tables):
    Path("run").mkdir()
    for name in ("report.html", "diagnosis.html", "benchmark.md"):
        Path("run", name).write_text("mine")
    assert message in script(line, fails=True)
    assert [path.read_text() for path in Path("run").iterdir()] == ["mine"] * 3


@pytest.mark.parametrize("method", ["ada", "dann"])
def test_the_usual_tensorboard_callback(method, mlp, blobs, loss, tmp_path):
    x, y = blobs
    if method == "ada":
        model, more = ada.ADA(mlp(), rounds=1, min_steps=2, ascent_steps=1, step_size=0.1), {}
    else:
        model, more = dann.DANN(mlp()), {"target": x + 1}
    model.compile("adam", loss)
    board = keras.callbacks.TensorBoard(tmp_path, histogram_freq=1)
    model.fit(x, y, epochs=2, verbose=0, validation_data=(x, y), callbacks=[board], **more)
    for part in ("train", "validation"):
        assert logged_steps(tmp_path / part, "epoch_loss") == [0, 1]
