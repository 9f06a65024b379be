"""Finds the files in a user's own folder of `images/` and `masks/`."""

from pathlib import Path

from domainshift.data.scene_files import SceneFiles, by_stem, frames_in, mask_paths
from domainshift.errors import UserError


def own_files(folder: Path, name: str, labelled: bool) -> SceneFiles:
    """Without labels, the images may also lie in `folder` itself."""
    images, masks = folder / "images", folder / "masks"
    if labelled and not (images.is_dir() and masks.is_dir()):
        raise UserError(
            f"{folder}: has no folder {'masks' if images.is_dir() else 'images'}; expected "
            "images/ and masks/, with files of the same names. Give the folder that holds both."
        )
    is_flat = not images.is_dir()
    frames = frames_in(folder if is_flat else images, masks)
    if is_flat:  # What lies deeper may be masks.
        frames = [frame for frame in frames if frame.image.parent == folder]
    if labelled and frames:
        _require_images(masks, used=set(mask_paths(frames)))
    return SceneFiles(name=name, title=folder.resolve().name, note="", frames=frames)


def _require_images(masks: Path, used: set[Path]) -> None:
    for stem, mask in by_stem(masks).items():
        if mask not in used:
            raise UserError(
                f"{mask}: has no image, expected one such as {masks.parent / 'images' / stem}.jpg. "
                "Add the image, or remove the mask."
            )
