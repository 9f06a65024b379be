"""Reads a CSV of image paths or of numeric features, with or without a column of labels."""

import os
import re
import unicodedata
from pathlib import Path

from domainshift.data import pictures, sheet
from domainshift.data.contents import Contents
from domainshift.data.form import Form
from domainshift.data.image_files import ImageFiles
from domainshift.data.labels import Labels, NoLabelsError, from_names, listed, one_spelling
from domainshift.data.sheet import Row, Sheet
from domainshift.data.sheet_numbers import Numbers, is_number
from domainshift.errors import UserError

LABEL_TITLES = ("label", "labels", "class", "target", "category")
PATH_TITLES = ("path", "file", "filename", "filepath", "image")
# The last is what pandas calls its own index when it reads it back.
ROW_NUMBER_TITLES = ("id", "Unnamed: 0")
MISSING_LABELS = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?"}
WHOLE_WITH_DECIMALS = re.compile(r"(-?\d+)[.,]0+")


def read_csv(path: Path, labelled: bool, like: Form | None, label_column: str | None) -> Contents:
    with sheet.opened(path) as table:
        paths = None if like and like.columns else _path_column(table)
        labels = _label_column(table, like, label_column, paths) if labelled else None
        if paths is None:
            return _read_features(table, labels, like)
        rows = list(table.rows)
        files = [_existing(path.parent, row, paths) for row in rows]
        found = Contents(ImageFiles(files), None, [row.cells[paths] for row in rows])
        if labels is None:
            return found
        classes = _classes({row.line: row.cells[labels] for row in rows})
        _require_one_class_each(files, classes)
        return found._replace(labels=classes, label_column=table.titles[labels] or None)


def _path_column(table: Sheet) -> int | None:
    titled = [place for place in table.find_all(PATH_TITLES) if not is_number(table.first[place])]
    named = [place for place, cell in enumerate(table.first) if pictures.is_named(cell)]
    places = [place for place in named if place in titled] or named or titled
    if len(places) > 1 and (places := table.find_all(["path"]) or places)[1:]:
        raise UserError(
            f"has several columns of files, with {listed([table.first[p] for p in places])} in "
            "the first row. Name the images' column 'path'."
        )
    return places[0] if places else None


def _label_column(table: Sheet, like: Form | None, title: str | None, paths: int | None) -> int:
    if title is not None:
        if (place := table.find(one_spelling(title))) is None:
            raise UserError(f"has no column {title!r} for the labels; it has {table.shown()}.")
        return place
    if like and like.label_column and (place := table.find(like.label_column)) is not None:
        return place
    features = table.find_all(like.columns) if like else []
    places = [place for place in table.find_all(LABEL_TITLES) if place not in features]
    if not places and paths is not None:
        places = [place for place in _data_columns(table) if place != paths]
    if len(places) == 1:
        return places[0]
    advice = "Name the classes' column 'label', or give its name as label_column."
    if not places:
        raise NoLabelsError(f"has no column of labels; it has {table.shown()}. {advice}")
    # Among features, the other column would be read as one, and might give the class away.
    if paths is not None and (place := table.find("label")) in places:
        return place
    choices = listed([table.titles[place] or table.first[place] for place in places])
    raise UserError(
        f"any of the columns {choices} could hold the labels. Give its name as label_column."
    )


def _data_columns(table: Sheet) -> list[int]:
    """Leaves out empty columns, and those that number the rows."""
    counters = table.find_all(ROW_NUMBER_TITLES)
    if any(table.titles) and not table.titles[0]:  # as pandas and R write their index
        counters.append(0)
    filled = enumerate(zip(table.titles, table.first, strict=True))
    return [place for place, cells in filled if any(cells) and place not in counters]


def _read_features(table: Sheet, labels: int | None, like: Form | None) -> Contents:
    if like and like.columns:
        columns = like.columns
    else:
        unused = table.find_all(LABEL_TITLES) if labels is None else [labels]
        unused += table.find_all([like.label_column] if like and like.label_column else [])
        columns = tuple(table.titles[p] for p in _data_columns(table) if p not in unused)
        _require_header(table, columns)
    if missing := [title for title in columns if table.find(title) is None]:
        raise UserError(
            f"lacks the source's columns {listed(missing)}; it has {table.shown()}. Add or rename "
            "them."
        )
    numbers, names = Numbers(table, table.find_all(columns)), {}
    for row in table.rows:
        numbers.add(row)
        if labels is not None:
            names[row.line] = row.cells[labels]
    if labels is None:
        return Contents(numbers.table(), None, columns=columns)
    return Contents(numbers.table(), _classes(names), (), columns, table.titles[labels])


def _require_header(table: Sheet, columns: tuple[str, ...]) -> None:
    if not columns:
        raise UserError(f"has only {table.shown()}, expected columns of paths or numbers too.")
    is_counted = columns == tuple(map(str, range(len(columns))))  # pandas' default titles
    if "" in columns or (all(map(is_number, filter(None, table.titles))) and not is_counted):
        raise UserError(
            f"its first row is {listed(table.titles)}, expected a name for every column. Add or "
            "complete the header, and remove any lines above it."
        )


def _existing(folder: Path, row: Row, place: int) -> str:
    written = row.cells[place].replace("\\", "/")
    for text in (written, *(unicodedata.normalize(form, written) for form in ("NFC", "NFD"))):
        if os.path.isfile(folder / text):  # noqa: PTH113  (Path.is_file can raise)
            return str(folder / text)
    raise UserError(
        f"line {row.line} lists {row.cells[place]!r}, but there is no file {folder / written}. "
        "Give each path from the CSV's folder, or in full."
    )


def _classes(cells: dict[int, str]) -> Labels:
    """Takes the label on each line."""
    if not any(cells.values()):
        raise NoLabelsError("its column of labels is empty, expected a class in every row.")
    names = {cell: _class_name(cell) for cell in dict.fromkeys(cells.values())}
    spellings: dict[str, str] = {}
    for cell, name in names.items():
        if name in MISSING_LABELS:
            fault = "which marks a missing one. Give the row a class, or remove it"
        elif any(unicodedata.category(character) == "Cc" for character in name):
            fault = "which holds a control character. Remove that"
        elif (other := spellings.setdefault(_gist(name), name)) != name:
            fault = f"and an earlier line {other!r}. Spell each class one way"
        else:
            continue
        line = next(line for line in cells if cells[line] == cell)
        raise UserError(f"line {line} has the label {cell!r}, {fault}.")
    return from_names([names[cell] for cell in cells.values()])


def _class_name(cell: str) -> str:
    whole = WHOLE_WITH_DECIMALS.fullmatch(cell)
    return whole[1] if whole else one_spelling(cell)


def _gist(name: str) -> str:
    """Equal for names that differ only as a slip of the hand would make them."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def _require_one_class_each(files: list[str], labels: Labels) -> None:
    seen: dict[str, int] = {}
    for file, number in zip(files, labels.numbers, strict=True):
        if seen.setdefault(file, number) != number:
            both = f"{labels.names[seen[file]]!r} and as {labels.names[number]!r}"
            raise UserError(f"lists {file} as {both}, expected one class an image. Keep one row.")
