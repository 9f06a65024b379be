"""Adversarial data augmentation as a Keras model."""

import dataclasses
from typing import Any

import keras

from ada import calibration
from ada.ascent import Ascent, Objective
from ada.rounds import Online, Pooled, Round
from feature_model import FeatureModel, backend, checks
from feature_model.losses import ExampleLoss
from feature_model.progress import Progress


@keras.saving.register_keras_serializable("ada")
class ADA(FeatureModel):
    """Trains a network on hard examples made by gradient ascent (Volpi et al., 2018).

    Args:
        network: a Keras classifier, which is trained in place. See `FeatureModel` for the other
            ways to give and split one.
        gamma: the price of moving an example. A larger one keeps the examples closer.
        rounds: K, the number of times that the pool grows by the source's size.
        mode: "pooled" is Algorithm 1. "online" is Eq. 7: it moves each batch inside `train_step`,
            keeps no pool and ignores `rounds`.
        min_steps: the training steps before each round.
        ascent_steps: the steps of each ascent.
        step_size: the ascent's step per example. By default it is calibrated, to `loss_rise`.
        loss_rise: how much a calibrated ascent raises the mean loss.
        cost: "semantic" compares features; "pixel" compares inputs.
        scaling: "code" takes the mean squared difference as the cost, like the authors' released
            code; "paper" takes half its sum.
        entropy: the weight of the prediction's entropy in the ascent; 10 gives ME-ADA.
        direction: "random" is a control: each input value moves as far as the ascent took it, but
            up or down at random.

    Attributes:
        reports: one `Round` for each round of the last fit, or for each epoch in online mode.
        current_step_size: a weight that holds the step size last used.

    Example:
        model = ada.ADA(network, gamma=1.0, rounds=3)
        model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        model.fit(x, y, batch_size=32, epochs=10)
    """

    def __init__(
        self,
        network: keras.Model | None = None,
        gamma: float = 1.0,
        rounds: int = 3,
        *,
        mode: str = "pooled",
        min_steps: int = 100,
        ascent_steps: int = 15,
        step_size: float | None = None,
        loss_rise: float = calibration.PAPER_RISE,
        cost: str = "semantic",
        scaling: str = "code",
        entropy: float = 0.0,
        direction: str = "gradient",
        **kwargs: Any,
    ) -> None:
        super().__init__(network, **kwargs)
        self.objective = Objective(gamma, cost, scaling, entropy, direction)
        self.rounds = checks.count("rounds", rounds, least=0)
        self.mode = checks.choice("mode", mode, ("pooled", "online"))
        self.min_steps = checks.count("min_steps", min_steps, least=0)
        self.ascent_steps = checks.count("ascent_steps", ascent_steps)
        self.step_size = (
            None if step_size is None else checks.number("step_size", step_size, positive=True)
        )
        if direction == "random" and (mode == "online" or step_size is None):
            raise ValueError("direction='random' needs mode='pooled' and a `step_size`.")
        self.loss_rise = checks.number("loss_rise", loss_rise, positive=True)
        self.reports: list[Round] = []

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        super().build(input_shape)
        self.current_step_size = self.add_weight(
            (), "zeros", "float32", trainable=False, autocast=False, name="step_size"
        )

    def train_step(self, *args: Any) -> Any:
        *state, data = args  # JAX passes the weights first
        if self.mode == "online":
            x, y, weight = keras.utils.unpack_x_y_sample_weight(data)
            with backend.reading_weights(self, *state):
                x = self.new_ascent().climb(x, y, self.step_size or self.current_step_size.value)
            data = keras.utils.pack_x_y_sample_weight(x, y, weight)
        return super().train_step(*state, data)

    def train_on_batch(self, *args: Any, **kwargs: Any) -> Any:
        if self.mode == "pooled" or self.step_size is None:
            raise ValueError(
                "`train_on_batch` needs mode='online' and a `step_size`: only `fit` keeps a pool "
                "and calibrates."
            )
        return super().train_on_batch(*args, **kwargs)

    @property
    def pool_copies(self) -> int:
        return 1 + self.rounds if self.mode == "pooled" else 1

    def method_callbacks(self, progress: Progress) -> list[keras.callbacks.Callback]:
        self.reports = []
        self.current_step_size.assign(self.step_size or 0.0)
        if self.mode == "pooled" and not self.rounds:
            return []
        ascent = self.new_ascent().compile(xla=bool(self.jit_compile))
        if self.mode == "online":
            return [Online(progress, ascent)]
        return [Pooled(progress, ascent, self.rounds, self.min_steps)]

    def get_config(self) -> dict[str, Any]:
        settings = ("rounds", "mode", "min_steps", "ascent_steps", "step_size", "loss_rise")
        return {
            **super().get_config(),
            **dataclasses.asdict(self.objective),
            **{name: getattr(self, name) for name in settings},
        }

    def new_ascent(self) -> Ascent:
        loss = ExampleLoss(self.loss, self.split)
        return Ascent(self.split, loss, self.objective, self.ascent_steps)
