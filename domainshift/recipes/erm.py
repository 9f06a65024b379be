"""Plain training of a classifier."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from domainshift.recipes.classifier import DIGITS, Classifier
from domainshift.recipes.training import cross_entropy

if TYPE_CHECKING:
    import keras

    from feature_model import FeatureModel

PAPER_STEPS = 10_001
SAMPLE_STEPS = 800


@dataclass(frozen=True, kw_only=True)
class ERM(Classifier):
    """Empirical risk minimisation. The defaults are the ADA paper's."""

    method: ClassVar[str] = "erm"
    ops_in_turn: ClassVar[bool] = True
    unlisted_defaults: ClassVar[tuple[str, ...]] = ("network", "encoding", "network_file")

    steps: int = PAPER_STEPS
    batch_size: int = 32
    learning_rate: float = 1e-4
    dropout: float = 0.0
    ridge: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("dropout", self.dropout < 1, "a rate below 1")
        for name in ("dropout", "ridge"):
            usable = self.network == DIGITS or not getattr(self, name)
            self.require(name, usable, f"0, as it belongs to the network {DIGITS!r}")

    def source_only(self) -> "ERM":
        return self.reduced_to(ERM)

    def new_network(self, classes: int, shape: tuple[int, ...]) -> "keras.Model":
        from domainshift import networks

        if self.network != DIGITS:
            return super().new_network(classes, shape)
        return networks.digits_convnet(classes, shape, dropout=self.dropout, ridge=self.ridge)

    def model(self, classes: int, shape: tuple[int, ...]) -> "FeatureModel":
        from feature_model import FusedAdam

        model = self.wrap(self.new_network(classes, shape))
        model.compile(FusedAdam(self.learning_rate, epsilon=1e-8), cross_entropy())
        return model
