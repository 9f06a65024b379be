"""The methods on the FCN. docs/segmentation.md lists the departures from the ADA paper."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from domainshift.data import IGNORED
from domainshift.recipes.ada import Ascending
from domainshift.recipes.classifier import BACKBONES
from domainshift.recipes.training import Training

if TYPE_CHECKING:
    import keras

    from feature_model import FeatureModel

SIDE_STEP, LARGEST_SIDE = 32, 2048
# A few stray pixels of a class must not outweigh a batch.
RAREST_SHARE = 1e-3
WARM_UP_SHARE = 0.05
DOMAIN_UNITS = (64, 64)


@dataclass(frozen=True, kw_only=True)
class ERM(Training):
    """Plain training, with Adam at a rate that warms up and then falls to 0 along a cosine.

    Attributes:
        balance: a class's weight in the training loss is its share of the pixels to the power of
            −`balance`. 0 weighs all pixels alike.
        crops: train on random views, by `feature_model.crop_and_mirror`.
    """

    method: ClassVar[str] = "fcn-erm"

    backbone: str = "resnet50"
    steps: int = 4000
    batch_size: int = 8
    learning_rate: float = 1e-3
    balance: float = 0.5
    crops: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("backbone", self.backbone in BACKBONES, f"one of {BACKBONES}")

    def source_only(self) -> "ERM":
        return self.reduced_to(ERM)

    def model(self, classes: int, shape: tuple[int, ...]) -> "FeatureModel":
        import keras

        from domainshift import networks
        from feature_model import FusedAdam, PixelCrossentropy

        warm_up = max(1, int(WARM_UP_SHARE * self.steps))
        rate = keras.optimizers.schedules.CosineDecay(
            self.learning_rate / warm_up,
            max(1, self.steps - warm_up),
            warmup_target=self.learning_rate,
            warmup_steps=warm_up,
        )
        model = self.wrap(networks.fcn(classes, self.backbone, shape))
        model.compile(FusedAdam(rate, epsilon=1e-8), PixelCrossentropy(IGNORED))
        return model

    def fit(self, model: "FeatureModel", x: Any, y: Any, **arguments: Any) -> "FeatureModel":
        from feature_model import crop_and_mirror

        arguments["augment"] = crop_and_mirror if self.crops else None
        return super().fit(model, x, y, class_weight=self.class_weight(y), **arguments)

    def class_weight(self, masks: np.ndarray) -> dict[int, float]:
        """For the classes that occur. The labelled pixels' mean weight is 1."""
        counts = np.sum([np.bincount(mask.ravel(), minlength=IGNORED + 1) for mask in masks], 0)
        present = np.flatnonzero(counts[:IGNORED])
        shares = counts[present] / counts[present].sum()
        weights = np.maximum(shares, RAREST_SHARE) ** -self.balance
        return dict(zip(present.tolist(), (weights / (weights @ shares)).tolist(), strict=True))


@dataclass(frozen=True, kw_only=True)
class ADA(ERM, Ascending):
    """The defaults are those of the paper's Figure 2."""

    method: ClassVar[str] = "fcn-ada"
    paper_min_steps: ClassVar[int] = 500
    unlisted_defaults: ClassVar[tuple[str, ...]] = ("direction",)

    rounds: int = 1
    eta: float | None = 2.0
    ascent_steps: int = 50

    @property
    def min_steps(self) -> int:
        """The rate falls to 0, so a round near the end would teach nothing."""
        return min(self.paper_min_steps, self.steps // (self.rounds + 1))


@dataclass(frozen=True, kw_only=True)
class Generalize(ERM):
    """The crops also get a random light and camera."""

    method: ClassVar[str] = "fcn-generalize"

    def wrap(self, network: "keras.Model") -> "FeatureModel":
        import ada

        return ada.Generalize(network, ada.views.of_kind("scenes"), seed=self.seed)


@dataclass(frozen=True, kw_only=True)
class DANN(ERM):
    """The domain head judges each position of the feature map. λ ramps up to `strength`."""

    method: ClassVar[str] = "fcn-dann"

    strength: float = 0.02

    @property
    def uses_target(self) -> bool:
        return self.strength > 0

    def wrap(self, network: "keras.Model") -> "FeatureModel":
        import dann

        head = dann.domain_head(*DOMAIN_UNITS)
        return dann.DANN(network, dann.Ramp(self.strength), domain_head=head, seed=self.seed)
