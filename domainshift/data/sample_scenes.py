"""Drawn street scenes in several lights: an offline stand-in for SYNTHIA and CamVid."""

import numpy as np

from domainshift.data.images import Size, checked_size
from domainshift.data.scenes import Scenes
from domainshift.errors import UserError

COLOURS = {
    "sky": (130, 180, 235),
    "building": (170, 125, 105),
    "road": (95, 95, 105),
    "tree": (65, 135, 65),
    "car": (60, 80, 175),
}
SKY, BUILDING, ROAD, TREE, CAR = range(len(COLOURS))
# The gain of red, green and blue, and the haze added to all three.
LIGHTS = {
    "day": ((1, 1, 1), 0),
    "dawn": ((0.9, 0.75, 0.7), 0),
    "fog": ((0.6, 0.6, 0.6), 80),
    "night": ((0.45, 0.45, 0.6), 0),
    "winter": ((0.75, 0.8, 0.9), 40),
}
NOISE, COLOUR_SPREAD = 6, 12


def make_scenes(count: int, light: str, seed: int, size: Size = (32, 64)) -> Scenes:
    """`count` streets by "day", "dawn", "fog", "night" or "winter". The seed fixes the streets."""
    if light not in LIGHTS:
        raise UserError(f"Received light={light!r}; expected one of {list(LIGHTS)}.")
    if count < 1:
        raise UserError(f"Received count={count}; expected at least 1.")
    random, images, masks = np.random.default_rng(seed), [], []
    for _ in range(count):
        masks.append(_street(random, checked_size(size)))
        colours = random.normal(list(COLOURS.values()), COLOUR_SPREAD)
        images.append(in_light(colours[masks[-1]], light, random))
    return Scenes(
        name=f"sample-{light}",
        values=np.stack(images),
        title=f"Drawn streets, {light}",
        note="stand-in for street scenes",
        classes=len(COLOURS),
        class_names=tuple(COLOURS),
        labels=np.stack(masks),
    )


def in_light(colours: np.ndarray, light: str, random: np.random.Generator) -> np.ndarray:
    """The uint8 image that a noisy camera takes of RGB colours in 0–255."""
    gain, haze = LIGHTS[light]
    image = colours * np.array(gain) + haze + random.normal(0, NOISE, colours.shape)
    return image.clip(0, 255).astype(np.uint8)


def _street(random: np.random.Generator, size: Size) -> np.ndarray:
    """A class map, painted from back to front. Lengths are shares of the image's sides."""
    down, across = np.meshgrid(*(np.linspace(0, 1, side) for side in size), indexing="ij")
    horizon = random.uniform(0.5, 0.7)
    mask = np.full(size, SKY, np.uint8)
    for middle, reach, roof in random.uniform((0, 0.06, 0.05), (1, 0.14, 0.4), (4, 3)):
        mask[(abs(across - middle) < reach) & (down > roof)] = BUILDING
    for middle, radius in random.uniform((0, 0.06), (1, 0.11), (2, 2)):
        mask[np.hypot(across - middle, (down - horizon + 0.1) / 2) < radius] = TREE
    mask[down > horizon] = ROAD
    for middle, level in random.uniform((0, horizon), (1, 0.9), (2, 2)):
        mask[(abs(across - middle) < 0.09) & (abs(down - level) < 0.08)] = CAR
    return mask
