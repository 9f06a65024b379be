"""Plain training of the ADA paper's network."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from domainshift.recipes.training import Training, cross_entropy

if TYPE_CHECKING:
    from feature_model import FeatureModel

PAPER_STEPS = 10_001
SAMPLE_STEPS = 800


@dataclass(frozen=True, kw_only=True)
class ERM(Training):
    """Empirical risk minimisation of the digit network. The defaults are the ADA paper's."""

    method: ClassVar[str] = "erm"
    ops_in_turn: ClassVar[bool] = True

    steps: int = PAPER_STEPS
    batch_size: int = 32
    learning_rate: float = 1e-4
    dropout: float = 0.0
    ridge: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("dropout", self.dropout < 1, "a rate below 1")

    def model(self, classes: int, shape: tuple[int, ...]) -> "FeatureModel":
        from domainshift import networks
        from feature_model import FusedAdam

        model = self.wrap(networks.digits_convnet(classes, dropout=self.dropout, ridge=self.ridge))
        model.compile(FusedAdam(self.learning_rate, epsilon=1e-8), cross_entropy())
        return model
