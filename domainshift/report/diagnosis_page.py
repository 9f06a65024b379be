"""A diagnosis as a page, and as a CSV of the target's examples."""

from pathlib import Path
from typing import TYPE_CHECKING

from domainshift import files
from domainshift.errors import UserError
from domainshift.report import page

if TYPE_CHECKING:
    from domainshift.assessment.advice import Advice
    from domainshift.assessment.diagnosis import Diagnosis

PAGE, SHEET = "diagnosis.html", "target_examples.csv"
COLUMNS = ("file", "source_likeness", "distance", "nearest_source")
SHOWN_EXAMPLES, SHOWN_CHANGES = 8, 8


def require_free(folder: Path) -> None:
    """Only an earlier diagnosis may be replaced."""
    page.require_free(folder / PAGE)
    if (path := folder / SHEET).exists():
        with path.open("rb") as file:
            if file.readline(100).strip() != ",".join(COLUMNS).encode():
                raise UserError(f"{path} exists and holds no diagnosis. Choose another --out.")


def write(folder: Path, found: "Diagnosis", advice: "Advice") -> None:
    from domainshift.report import features

    require_free(folder)
    order, lens = found.order.tolist(), found.lens
    likeness, distances = found.likeness.round(4), found.distances.astype(float).round(4)
    rows = (
        (lens.target.names[r], likeness[r], distances[r], lens.source.names[found.nearest[r]])
        for r in order
    )
    files.write_csv(folder / SHEET, COLUMNS, (dict(zip(COLUMNS, row, strict=True)) for row in rows))
    shown = min(SHOWN_EXAMPLES, len(order) // 2)
    page.write(
        folder / PAGE,
        "diagnosis.html",
        found=found,
        advice=advice,
        sheet=SHEET,
        embedding=features.draw_embedding(found.gap.points.__getitem__),
        changes=found.changes[:SHOWN_CHANGES],
        extremes={"most": order[:shown], "least": order[::-1][:shown]},
    )
