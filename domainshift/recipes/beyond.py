"""The two recipes that go beyond the papers. docs/recipes.md has their ablations."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from domainshift.recipes.classifier import DIGITS, Classifier
from domainshift.recipes.training import cross_entropy

if TYPE_CHECKING:
    import keras

    from feature_model import FeatureModel

COMPACT = "compact"
# Transformations that one of the digit targets suggested: the first two SVHN, the last MNIST-M.
SUGGESTED = ("RandomNeighbours", "RandomFrame", "RandomTexture")
# `ada.views.KINDS`, which `--help` cannot import without a backend.
VIEW_KINDS = ("figures", "shapes", "clutter", "pictures", "photos", "scenes", "tones")
AVERAGING_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class _OnViews(Classifier):
    """Adam along a cosine, on random views.

    Attributes:
        views: a kind in `ada.views.KINDS`, or None.
        without: the class names of the layers to leave out of it.
        standardise: start the network by standardising each image.
        averaging: end with the weights' moving average over about the last tenth of the steps.
    """

    views: str | None = "figures"
    without: tuple[str, ...] = ()
    standardise: bool = True
    averaging: bool = False

    def source_only(self) -> "Generalize":
        shared = dataclasses.replace(self.reduced_to(_OnViews), views=None, without=())
        return Generalize(**vars(shared))

    def new_views(self, kind: str | None) -> "keras.Layer | None":
        import ada

        return ada.views.of_kind(kind, self.without)

    def model(self, classes: int, shape: tuple[int, ...]) -> "FeatureModel":
        from domainshift.networks import adaptation
        from feature_model import CosineAdam

        network = self.new_network(classes, shape)
        model = self.wrap(adaptation.standardised(network) if self.standardise else network)
        momentum = max(0, 1 - 1 / (AVERAGING_SHARE * self.steps))
        optimizer = CosineAdam(self.learning_rate, use_ema=self.averaging, ema_momentum=momentum)
        model.compile(optimizer, cross_entropy())
        return model


@dataclass(frozen=True, kw_only=True)
class Generalize(_OnViews):
    """See `ada.Generalize`. The defaults are for small images."""

    method: ClassVar[str] = "generalize"

    network: str = DIGITS
    steps: int = 8000
    batch_size: int = 64
    learning_rate: float = 1e-3
    ascent: float = 0.0
    consistency: float = 0.0

    def wrap(self, network: "keras.Model") -> "FeatureModel":
        import ada

        views = self.new_views(self.views)
        return ada.Generalize(
            network, views, ascent=self.ascent, consistency=self.consistency, seed=self.seed
        )


@dataclass(frozen=True, kw_only=True)
class Adapt(_OnViews):
    """See `dann.Adapt`. The defaults are for small images.

    Attributes:
        dropout: the share of the source's inputs to drop, in place of its views.
    """

    method: ClassVar[str] = "adapt"
    unlisted_defaults: ClassVar[tuple[str, ...]] = ("network_file", "delay", "dropout")

    network: str = COMPACT
    steps: int = 6000
    batch_size: int = 48
    learning_rate: float = 2e-3
    target_views: str | None = "figures"
    strength: float = 0.0
    self_training: float = 1.0
    confusion: float = 1.0
    alignment: float = 2.0
    delay: float = 0.3
    dropout: float = 0.0

    @property
    def uses_target(self) -> bool:
        return True

    def wrap(self, network: "keras.Model") -> "FeatureModel":
        from keras import layers

        import dann

        views = self.new_views(self.views), self.new_views(self.target_views)
        if self.dropout:
            views = layers.Dropout(self.dropout), layers.Identity()
        return dann.Adapt(
            network,
            *views,
            strength=self.strength,
            self_training=self.self_training,
            confusion=self.confusion,
            alignment=self.alignment,
            delay=self.delay,
            seed=self.seed,
        )
