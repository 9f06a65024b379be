"""What a finished run leaves behind."""

import dataclasses
import datetime
import json
import os
import platform
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from domainshift import files
from domainshift.data import Domain, Scenes
from domainshift.errors import UserError

FORMAT_VERSION = 1


def describe(data: Domain) -> dict[str, Any]:
    described = {
        "title": data.title,
        "note": data.note,
        "size": len(data),
        "fingerprint": data.fingerprint,
    }
    if isinstance(data, Scenes):
        described |= {"class_names": list(data.class_names), "ignore_label": data.ignore_label}
    return described


def environment() -> dict[str, Any]:
    import keras

    from feature_model import backend

    packages = ("keras", backend.NAME, "numpy")
    return {
        "versions": {
            "ada-dann": next((d.version for d in metadata.distributions(name="ada-dann")), None),
            "python": platform.python_version(),
            **{name: __import__(name).__version__ for name in packages},
        },
        "backend": keras.backend.backend(),
        "hardware": f"{platform.machine()}, {os.cpu_count()} cores"
        + ("" if backend.on_cpu() else ", accelerator"),
        "finished": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
    }


@dataclass(frozen=True, kw_only=True)
class Record:
    """One run's result, stored as JSON. docs/formats.md describes the fields."""

    format_version: int = FORMAT_VERSION
    accuracy: dict[str, float]
    miou: dict[str, float] = field(default_factory=dict)
    targets: dict[str, dict[str, Any]]
    key: str | None = None
    recipe: dict[str, Any] | None = None
    source: dict[str, Any] | None = None
    unlabelled: dict[str, Any] | None = None
    measures: dict[str, Any] = field(default_factory=dict)
    rounds: list[dict[str, float]] = field(default_factory=list)
    model_sha256: str | None = None
    seconds: float
    environment: dict[str, Any] = field(default_factory=environment)

    @property
    def summary(self) -> str:
        scores = [
            f"{name} {self.miou[name]:.1%} mIoU" if name in self.miou else f"{name} {value:.1%}"
            for name, value in self.accuracy.items()
        ]
        if validation := self.measures.get("validation"):
            scores.insert(0, f"validation {validation['accuracy']:.1%}")
        return ", ".join(scores) or "not scored"

    def write(self, path: Path) -> None:
        files.write_json(path, dataclasses.asdict(self))

    @classmethod
    def read(cls, path: Path) -> "Record":
        try:
            content = json.loads(path.read_bytes())
            version = content["format_version"]
            if version == FORMAT_VERSION:
                return cls(**content)
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{path} is damaged or is not a run record ({error!r}). Move it away to run again."
            ) from None
        raise UserError(
            f"{path} has format version {version}; this release reads version {FORMAT_VERSION}. "
            "Upgrade ada-dann."
        )
