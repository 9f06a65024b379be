"""How a source was read, so that other data can be read the same way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from domainshift.errors import UserError


@dataclass(frozen=True, kw_only=True)
class Form:
    """What a model expects of its data.

    Attributes:
        shape: of one prepared example.
        class_names: in the order of the class numbers.
        columns: a CSV table's features, in order; empty for other data.
        label_column: the CSV column that held the classes, if one did.
    """

    shape: tuple[int, ...]
    class_names: tuple[str, ...]
    columns: tuple[str, ...] = ()
    label_column: str | None = None

    def as_json(self) -> dict[str, Any]:
        """Returns a dictionary that `json.dumps` takes."""
        return {k: list(v) if isinstance(v, tuple) else v for k, v in vars(self).items()}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Form":
        try:
            return cls(
                shape=tuple(map(int, content["shape"])),
                class_names=tuple(map(str, content["class_names"])),
                columns=tuple(map(str, content.get("columns", ()))),
                label_column=content.get("label_column"),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(
                f"Received {content!r:.200} as the form of some data; expected its 'shape' and "
                "'class_names', as Form.as_json writes them."
            ) from error
