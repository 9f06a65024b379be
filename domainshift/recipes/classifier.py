"""How a classifier's recipe names and builds its network."""

import functools
import hashlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from domainshift.recipes.training import Training

if TYPE_CHECKING:
    import keras

DIGITS, FILE = "digits", "file"
BACKBONES = ("resnet18", "resnet50")
ENCODINGS = ("raw", "standardised", "msda", *BACKBONES)


@dataclass(frozen=True, kw_only=True)
class Classifier(Training):
    """A training with one answer for each example, on any network.

    Attributes:
        network: "digits", a name in `networks.adaptation.BY_NAME`, or "file".
        encoding: what the network reads: the "raw" inputs, a table "standardised" by the source's
            columns, its "msda" features, or the frozen features of "resnet18" or "resnet50".
        network_file: for "file", the content of a `.keras` file, so that any worker has it.
    """

    unlisted_defaults: ClassVar[tuple[str, ...]] = ("network_file",)

    network: str = DIGITS
    encoding: str = "raw"
    network_file: bytes | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("encoding", self.encoding in ENCODINGS, f"one of {ENCODINGS}")
        paired = (self.network == FILE) == (self.network_file is not None)
        self.require("network", paired, f"{FILE!r} with a `network_file`, and only with one")

    @property
    def feature_layer(self) -> str | None:
        """Where a domain head reads the network. None is before its last layer."""
        from domainshift.networks import adaptation

        return adaptation.FEATURES if self.network in adaptation.BY_NAME else None

    def new_network(self, classes: int, shape: tuple[int, ...]) -> "keras.Model":
        """From encoded examples of that shape to logits. `build` seeds it."""
        from domainshift import networks

        if self.network_file is not None:
            return networks.from_file(self.network_file, classes, shape)
        if self.network == DIGITS:
            return networks.digits_convnet(classes, shape)
        return networks.adaptation.BY_NAME[self.network](classes, shape)

    def settings(self) -> dict[str, Any]:
        named = {"network_file": _digest(self.network_file)} if self.network_file else {}
        return super().settings() | named


@functools.lru_cache(maxsize=4)
def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
