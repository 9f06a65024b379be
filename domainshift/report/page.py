"""Writes a page as one HTML file that needs no network and no script."""

import base64
import io
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from domainshift.errors import UserError
from domainshift.report.output import DPI, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each library's module, and the name that pip knows.
LIBRARIES = {
    "jinja2": "jinja2",
    "matplotlib": "matplotlib",
    "PIL": "pillow",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
}
MARK = '<meta name="generator" content="ada-dann">'
MARK_WITHIN = 500
LARGEST_PICTURE = 320


def missing_libraries() -> list[str]:
    return [name for module, name in LIBRARIES.items() if not find_spec(module)]


def require_free(path: Path) -> None:
    """Only an earlier page may be replaced."""
    if path.exists():
        with path.open("rb") as file:
            if MARK.encode() not in file.read(MARK_WITHIN):
                raise UserError(
                    f"{path} exists, and ada-dann did not write it. Move it away, or choose "
                    "another --out."
                )


def write(path: Path, template: str, **values: Any) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": "{:.1%}".format,
        "number": "{:,}".format,
        "figure": _figure_address,
        "picture": _picture_address,
    }
    text = environment.get_template(template).render(mark=MARK, **values)
    require_free(path)
    write_text(path, text)


def _figure_address(figure: "Figure") -> str:
    """Figures hold none of the user's text, which only a browser has all the fonts for."""
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=DPI)
    return _address(buffer, "png")


def _picture_address(pixels: np.ndarray, exact: bool = False) -> str:
    """Takes RGB in 0–1. Unless it must be `exact`, a large one becomes a JPEG."""
    from PIL import Image

    picture = Image.fromarray(np.rint(255 * pixels.clip(0, 1)).astype("uint8"))
    kind = "png" if exact or max(picture.size) <= LARGEST_PICTURE // 4 else "jpeg"
    picture.thumbnail((LARGEST_PICTURE,) * 2, Image.Resampling["NEAREST" if exact else "LANCZOS"])
    picture.save(buffer := io.BytesIO(), kind, quality=88)
    return _address(buffer, kind)


def _address(buffer: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
