"""What a table or a page calls the user's data."""

from collections.abc import Iterable
from pathlib import Path


def short_names(given: Iterable[str]) -> dict[str, str]:
    """Paths lose their folders, unless those tell them apart."""
    short = {name: Path(name).name or name for name in given}
    return short if len(set(short.values())) == len(short) else {name: name for name in short}
