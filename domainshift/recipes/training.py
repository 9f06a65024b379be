"""What every recipe for one model has."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

from domainshift.data import Domain, Source
from domainshift.errors import UserError

if TYPE_CHECKING:
    import keras

    from feature_model import FeatureModel

PRECISIONS = {"float32": "float32", "bfloat16": "mixed_bfloat16"}
DIGIT_SHAPE = (32, 32, 3)

# Gives the callbacks and the checkpoint folder for a run's next `fit`, as its arguments.
NextFit = Callable[[], dict[str, Any]]

Kind = TypeVar("Kind", bound="Training")


class Trained(NamedTuple):
    """A model, and what its record should say about the training."""

    model: "FeatureModel"
    measures: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Training:
    """A method's recipe adds its settings, and says how to make its `model`."""

    method: ClassVar[str]
    # Raise this when the same settings start to give other results: old records then stay unused.
    version: ClassVar[int] = 1
    always_shown: ClassVar[tuple[str, ...]] = ("seed",)
    # Settings that enter the key only when changed, so that records from before them stay valid.
    unlisted_defaults: ClassVar[tuple[str, ...]] = ()
    # Whether a step is a few large operations, each of which should get all the cores.
    ops_in_turn: ClassVar[bool] = False

    steps: int
    batch_size: int
    learning_rate: float
    precision: str = "float32"
    seed: int = 0

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, int | float) and not 0 <= value < math.inf:
                raise UserError(f"Received {field.name}={value}; expected a finite number ≥ 0.")
            if isinstance(value, int) and field.type not in (int, bool):
                object.__setattr__(self, field.name, float(value))  # 1 and 1.0 are one recipe
        self.require("steps", self.steps > 0, "at least 1")
        self.require("batch_size", self.batch_size > 0, "at least 1")
        self.require("learning_rate", self.learning_rate > 0, "a rate above 0")
        self.require("seed", self.seed < 2**32, "a seed below 2³²")
        self.require("precision", self.precision in PRECISIONS, f"one of {list(PRECISIONS)}")

    def require(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise UserError(f"Received {name}={getattr(self, name)}; expected {expected}.")

    @property
    def members(self) -> tuple["Training", ...]:
        """The trainings that this recipe needs."""
        return (self,)

    @property
    def uses_target(self) -> bool:
        """Unless it does, `train` is never handed the unlabelled target."""
        return False

    @property
    def total_steps(self) -> int:
        """Over all the fits that `train` makes."""
        return self.steps

    def with_seed(self, seed: int) -> Self:
        return dataclasses.replace(self, seed=seed)

    def settings(self) -> dict[str, Any]:
        listed = {
            name: value
            for name, value in dataclasses.asdict(self).items()
            if name not in self.unlisted_defaults or value != getattr(type(self), name)
        }
        return {"method": self.method, "version": self.version, **listed}

    def source_only(self) -> "Training":
        """The baseline: the same network, schedule and seed, with no method and no target."""
        raise NotImplementedError

    def reduced_to(self, kind: type[Kind]) -> Kind:
        """The recipe of a parent class, with this one's settings."""
        return kind(**{field.name: getattr(self, field.name) for field in dataclasses.fields(kind)})

    def work(self, source_size: int, done: int | None = None) -> float:
        """The cost of the first `done` steps, or of all, counted in plain training steps."""
        return self.total_steps if done is None else done

    def model(self, classes: int, shape: tuple[int, ...]) -> "FeatureModel":
        """A new model, compiled."""
        raise NotImplementedError

    def wrap(self, network: "keras.Model") -> "FeatureModel":
        """The method around a network. Here it is plain training."""
        from feature_model import FeatureModel

        return FeatureModel(network, seed=self.seed)

    def build(self, classes: int, shape: tuple[int, ...] = DIGIT_SHAPE) -> "FeatureModel":
        """The model, from this recipe's seed and in its precision."""
        import keras

        keras.utils.set_random_seed(self.seed)
        with self.in_precision():
            return self.model(classes, shape)

    @contextlib.contextmanager
    def in_precision(self) -> Iterator[None]:
        import keras

        before = keras.config.dtype_policy()
        keras.config.set_dtype_policy(PRECISIONS[self.precision])
        try:
            yield
        finally:
            keras.config.set_dtype_policy(before)

    def fit(self, model: "FeatureModel", x: Any, y: Any, **arguments: Any) -> "FeatureModel":
        arguments.setdefault("steps_per_epoch", self.steps)
        model.fit(x, y, self.batch_size, verbose=0, **arguments)
        return model

    def train(self, source: Source, target: Domain | None, next_fit: NextFit = dict) -> Trained:
        model = self.build(source.classes, source.shape)
        arguments = next_fit() | ({"target": target.lazy_inputs()} if target else {})
        return Trained(self.fit(model, source.lazy_inputs(), source.labels, **arguments), {})

    def __str__(self) -> str:
        plain = type(self)().settings()  # type: ignore[call-arg]
        changed = [
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in self.settings().items()
            if name in self.always_shown or value != plain.get(name)
        ]
        return " ".join([self.method.upper(), *changed]).replace("eta=None", "calibrated")


def curves_of(model: "FeatureModel") -> list[dict[str, list[float]]]:
    """The curves of the model's last fit, if a run recorded them: see `runs.curves`."""
    return getattr(getattr(model, "history", None), "curves", [])


def cross_entropy() -> "keras.losses.Loss":
    import keras

    return keras.losses.SparseCategoricalCrossentropy(from_logits=True)
