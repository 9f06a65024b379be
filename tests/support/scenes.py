"""Writes small segmentation sets where a pixel's colour tells its class, and its place does not."""

import zlib
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

from domainshift.data.sample_scenes import LIGHTS, in_light

COLOURS = np.array([[70, 130, 230], [220, 60, 50], [60, 200, 70], [230, 220, 80]])
# Sky, building, road and traffic light, which are read as classes 0, 1, 2 and 12.
SYNTHIA_VALUES = np.array([1, 2, 3, 15])


def draw_scene(random, size, classes=4, condition="SPRING"):
    """An image and its class map: four rectangles that meet near the middle, in shuffled order."""
    height, width = size
    row, column = (random.integers(side // 3, side - side // 3) for side in size)
    corners = 2 * (np.arange(height)[:, None] >= row) + (np.arange(width) >= column)
    mask = random.permutation(np.arange(4) % classes).astype(np.uint8)[corners]
    light = condition.lower() if condition.lower() in LIGHTS else "day"
    return in_light(COLOURS[mask], light, random), mask


def write_scene_folder(
    root, count=8, size=(32, 48), seed=0, *, classes=3, condition="SPRING", ignore_label=255
):
    """Writes `images/` and `masks/` of 2 to 4 classes, with the top row unlabelled."""
    root, random = Path(root), np.random.default_rng(seed)
    for number in range(count):
        image, mask = draw_scene(random, size, classes, condition)
        mask[0] = ignore_label
        save(root / f"images/{number:03}.png", image)
        save(root / f"masks/{number:03}.png", mask)
    return root


def write_synthia_tree(root, sequences, frames=8, size=(32, 48)):
    """Writes each of `sequences`, such as ("01", "DAWN"), with the top row void."""
    for number, condition in sequences:
        folder = Path(root) / f"SYNTHIA-SEQS-{number}-{condition}"
        random = np.random.default_rng(zlib.crc32(folder.name.encode()))
        for frame in range(frames):
            image, mask = draw_scene(random, size, condition=condition)
            values = SYNTHIA_VALUES[mask]
            values[0] = 0
            write_synthia_frame(folder, frame, image, values)
    return Path(root)


def write_synthia_frame(folder, frame, image, values):
    name = f"Stereo_Left/Omni_F/{frame:06}.png"
    save(folder / "RGB" / name, image)
    channels = np.stack([values, 1000 + values, 0 * values], axis=-1)  # class, instance, nothing
    save_16_bit(folder / "GT/LABELS" / name, channels)


def save(path, picture, **options):
    """Saves an array or a Pillow image."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(path, **options)


def save_16_bit(path, channels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(channels, np.uint16)))
