"""The DANN paper's scripts. Sets that cannot be fetched are generated, with a planted shift."""

import layouts
import numpy as np
import pytest
from scipy.io import savemat


def means(rows):
    return {(row["target"], row["method"]): float(row["mean"]) for row in rows if row["mean"]}


def patterns(labels, first_shot, tint, size=32):
    shots = enumerate(labels, first_shot)
    return np.stack([layouts.pattern(y, (4, 4), (size, size), shot, tint) for shot, y in shots])


def test_moons_and_its_redrawing(command, table):
    line = "moons --steps=400 --out=out"
    command(line)
    rows = table("moons")
    plain, adapted, on_target = means(rows).values()
    assert min(plain, adapted) > 65 and on_target > plain + 10
    assert len(table("moons_plane")) == 2 * (150 + 1000)
    assert "3 finished, 0 to train" in command(line, without="keras tensorflow jax")
    assert table("moons") == rows


def test_amazon_on_the_real_reviews(command, table, shared):
    command(
        f"amazon --tasks=dvd-kitchen --strength=1 --steps=200 --data_dir={shared}/data --out=out"
    )
    plain, adapted, on_target = means(table("amazon")).values()
    assert 74 < plain < adapted < on_target
    (distances,) = table("amazon_distance")
    assert 0.3 < float(distances["source_only"]) < float(distances["inputs"]) < 2


def test_syn_and_the_signs(command, table, tmp_path):
    labels = np.arange(60) // 12
    for name, shot, tint in [("synth_train", 0, 0), ("train", 100, 60), ("test", 200, 60)]:
        arrays = {"X": patterns(labels, shot, tint).transpose(1, 2, 3, 0), "y": labels + 1}
        savemat(tmp_path / f"{name}_32x32.mat", arrays)
    zips = [
        tmp_path / f"GTSRB_Final_{n}.zip" for n in ("Training_Images", "Test_Images", "Test_GT")
    ]
    layouts.write_synthetic_signs(
        [tmp_path / "synthetic_data.zip"], patterns(labels, 0, 0), labels, ""
    )
    layouts.write_gtsrb(zips[:1], patterns(labels, 100, 60), labels, "train")
    layouts.write_gtsrb(zips[1:], patterns(labels, 200, 60), labels, "test")

    printed = command("digits --steps=30 --batch_size=8 --data_dir=. --out=out")
    assert "The MNIST → USPS column stays empty" in printed
    scores = means(table("digits"))
    assert {target for target, _ in scores} == {"SYN → SVHN", "Synthetic signs → GTSRB"}
    assert len(scores) == 6
    assert min(scores[task] for task in scores if task[1] != "Source only") > 40  # chance is 20
    assert len(table("digits_tsne")) == 4 * 120


def test_reid(command, table, tmp_path):
    layouts.write_people(tmp_path)
    command("reid --tasks=cuhk-prid --steps=5 --batch_size=8 --data_dir=. --out=out")
    scores = means(table("reid"))
    assert len(scores) == 3 and min(scores.values()) > 60  # chance is 12.5
    curve = [float(row["matched"]) for row in table("reid_cmc") if row["method"] == "DANN"]
    assert (len(curve), curve[-1]) == (8, 100)
    assert curve[0] == pytest.approx(scores["CUHK → PRID", "DANN"], abs=0.01)


@pytest.mark.parametrize("mode", ["frozen --steps=40", "tuned --steps=1"])
def test_office(mode, command, table, tmp_path, resnet18):
    labels = np.arange(6) % 3
    for shot, domain in enumerate(["amazon", "dslr", "webcam"]):
        names = [f"{domain}/class{y}/{row}.jpg" for row, y in enumerate(labels)]
        images = patterns(labels, 10 * shot, 10 * shot, size=224)
        layouts.write_pictures(tmp_path, dict(zip(names, images, strict=True)))
    flags = "--tasks=amazon-webcam --backbone=resnet18 --batch_size=3 --data_dir=. --out=out"
    command(f"office --mode={mode} {flags}")
    rows = table("office")
    assert [(row["panel"], row["runs"]) for row in rows] == [(mode.split()[0], "1")] * 2
    if "frozen" in mode:
        assert min(means(rows).values()) > 80
        assert len(list(tmp_path.glob("out/records/features/*.npy"))) == 2


def test_appendix_b(command, table, digits, tmp_path):
    for name in ("svhn_test", "mnistm_test"):
        (tmp_path / f"data/{name}.npz").unlink()
    np.savez(tmp_path / "data/usps_train.npz", image=digits[0] // 2, label=digits[1])
    printed = command("appendix_b --steps=12 --data_dir=data --out=out")
    # With 40 images, "100", "1,000" and "all" are one run.
    assert "4 to train" in printed and "10 unlabelled USPS" in printed
    scores = means(table("appendix_b"))
    sizes = [f"ADDA {size}" for size in ("10", "100", "1,000", "all")]
    assert list(scores) == [("USPS", method) for method in ("ERM", "ADA K=3", *sizes)]
