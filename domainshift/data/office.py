"""Reads Office-31: photos of 31 kinds of object, in three domains with no split."""

from pathlib import Path, PurePosixPath

from domainshift.data import pictures
from domainshift.data.domains import Source
from domainshift.data.examples import reading
from domainshift.data.folder import find_folder, size_note
from domainshift.data.image_folder import classes_of, pictures_in
from domainshift.data.labels import from_names

SIZES = {"amazon": 2817, "dslr": 498, "webcam": 795}
TITLES = {"amazon": "Amazon", "dslr": "DSLR", "webcam": "Webcam"}
SIDE = 224
ADVICE = "Unpack the authors' domain_adaptation_images.tar.gz there, and pass --data_dir."


def load_office(domain: str, data_dir: Path | None) -> Source:
    """One domain at 224×224. Classes are numbered by name over all three domains."""
    root = find_folder(data_dir, "Office-31", list(SIZES), ADVICE)
    found, labels = {}, {}
    for name in SIZES:
        with reading(root / name, "a folder", "Make it readable."):
            found[name] = pictures_in(root / name)
            labels[name] = classes_of(found[name])
    classes = from_names([name for own in labels.values() for name in own.names]).names
    paths = [root.joinpath(domain, *parts) for parts in found[domain]]
    return Source(
        name=domain,
        values=pictures.decoded({PurePosixPath(p): p.read_bytes for p in paths}, SIDE, SIDE),
        title=TITLES[domain],
        note=size_note(len(paths), SIZES[domain]),
        row_names=list(map(str, paths)),
        classes=len(classes),
        class_names=classes,
        labels=labels[domain].renumbered(classes).numbers,
    )
