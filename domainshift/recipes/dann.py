"""The recipes of Ganin et al. (2016). docs/dann-experiments.md lists their departures."""

import dataclasses
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from domainshift.data import Domain, Source
from domainshift.recipes.classifier import Classifier
from domainshift.recipes.training import NextFit, Trained, cross_entropy

if TYPE_CHECKING:
    import keras

    from feature_model import FeatureModel

# A record's history has this many points.
EPOCHS = 10
OPTIMIZERS = ("annealed", "sgd", "adam")


@dataclass(frozen=True, kw_only=True)
class DANN(Classifier):
    """See `dann.DANN`. The defaults are those of MNIST → MNIST-M.

    Attributes:
        strengths: λ. Reverse validation chooses among several, and 0 alone is source-only.
        delay: the share of the steps before λ starts to grow to that, on the paper's schedule.
        optimizer: "annealed" is the paper's SGD, and "sgd" the same at a constant rate. "adam" has
            β₁ = 0.5 and a rate that falls to 0 along a cosine.
    """

    method: ClassVar[str] = "dann"
    always_shown: ClassVar[tuple[str, ...]] = ("strengths", "seed")

    network: str = "mnist"
    domain_units: tuple[int, ...] = (100,)
    strengths: tuple[float, ...] = (1.0,)
    delay: float = 0.0
    steps: int = 4000
    batch_size: int = 32
    optimizer: str = "adam"
    learning_rate: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "strengths", tuple(dict.fromkeys(map(float, self.strengths))))
        valid = all(0 <= strength < math.inf for strength in self.strengths)
        self.require("strengths", valid and bool(self.strengths), "finite numbers ≥ 0")
        self.require("optimizer", self.optimizer in OPTIMIZERS, f"one of {OPTIMIZERS}")

    @property
    def uses_target(self) -> bool:
        return any(self.strengths) or self.encoding == "msda"

    @property
    def total_steps(self) -> int:
        return self.steps * (2 * len(self.strengths) if len(self.strengths) > 1 else 1)

    def at(self, strength: float) -> "DANN":
        """The same training at one λ. At 0 it is the source-only baseline."""
        return dataclasses.replace(self, strengths=(strength,))

    def source_only(self) -> "DANN":
        return self.at(0)

    def model(self, classes: int, shape: tuple[int, ...]) -> "FeatureModel":
        import dann

        (strength,) = self.strengths
        model = dann.DANN(
            self.new_network(classes, shape),
            dann.Ramp(strength, delay=self.delay),
            domain_head=dann.domain_head(*self.domain_units),
            feature_layer=self.feature_layer,
            seed=self.seed,
        )
        loss = dann.BinomialDeviance() if self.network == "descriptor" else cross_entropy()
        model.compile(self.new_optimizer(), loss)
        return model

    def new_optimizer(self) -> "keras.optimizers.Optimizer":
        import keras

        import dann
        from feature_model import FusedAdam

        if self.optimizer == "adam":
            rate = keras.optimizers.schedules.CosineDecay(self.learning_rate, self.steps)
            return FusedAdam(rate, beta_1=0.5)
        if self.optimizer == "sgd":
            return dann.AnnealedSGD(self.learning_rate, annealing=0)
        return dann.AnnealedSGD(self.learning_rate)

    def train(self, source: Source, target: Domain | None, next_fit: NextFit = dict) -> Trained:
        import dann

        epochs = math.gcd(self.steps, EPOCHS)
        schedule = {"epochs": epochs, "steps_per_epoch": self.steps // epochs}

        def fitted(strength: float, x: Any, y: Any, target: Any) -> "FeatureModel":
            model = self.at(strength).build(source.classes, source.shape)
            return self.fit(model, x, y, target=target, **schedule, **next_fit())

        data = (source.lazy_inputs(), source.labels, target and target.lazy_inputs())
        measures: dict[str, Any] = {}
        if len(self.strengths) == 1:
            model = fitted(self.strengths[0], *data)
        else:
            best = dann.ReverseValidation(*data, seed=self.seed).select(fitted, self.strengths)
            risks = {f"{s:g}": r if math.isfinite(r) else None for s, r in best.risks.items()}
            model, measures = best.model, {"strength": best.setting, "reverse_risk": risks}
        history = model.history.history.items()
        measures["history"] = {name: [round(v, 4) for v in values] for name, values in history}
        return Trained(model, measures)


MOONS = DANN(
    network="moons", domain_units=(32,), strengths=(0.3,), optimizer="annealed", learning_rate=0.4
)
REVIEWS = DANN(network="reviews", strengths=(0.1, 0.3, 1), steps=300, learning_rate=0.01)
MSDA = dataclasses.replace(REVIEWS, network="msda", encoding="msda")
MNIST = DANN()
SVHN = DANN(network="svhn_small", domain_units=(128, 128), delay=0.33, steps=3000)
SYN = DANN(
    network="svhn",
    domain_units=(1024, 1024),
    strengths=(0.3,),
    delay=0.33,
    steps=3000,
    learning_rate=5e-4,
)
SIGNS = dataclasses.replace(SYN, network="signs")
OFFICE_FROZEN = DANN(
    network="bottleneck", encoding="resnet50", domain_units=(256, 256), strengths=(0.1,), steps=500
)
OFFICE_TUNED = DANN(
    network="resnet50",
    domain_units=(1024, 1024),
    steps=5000,
    optimizer="annealed",
    learning_rate=0.01,
)
PEOPLE = DANN(
    network="descriptor", domain_units=(500,), steps=20_000, batch_size=128, optimizer="sgd"
)
