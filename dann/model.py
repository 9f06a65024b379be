"""Domain-adversarial training as a Keras model."""

from typing import Any, ClassVar, Self

import keras
import numpy as np
from keras import ops

from dann import collapse, schedules
from dann.discriminator import can_join
from dann.reversal import scale_gradient
from dann.schedules import AnnealedSGD, Ramp, Strength
from dann.two_domains import TwoDomainModel
from feature_model import Outputs, backend, batch_norm
from feature_model.backend import Tensor
from feature_model.progress import Progress

PAPER_RAMP = Ramp()

Adaptation = tuple[Outputs, Tensor, dict[str, Tensor]]


@keras.saving.register_keras_serializable("dann")
class DANN(TwoDomainModel):
    """Learns features that serve the labels and hide the domain (Ganin et al., 2016).

    Args:
        network: any Keras network, which is trained in place. See `FeatureModel` for the other
            ways to give and split one.
        strength: λ, as a number, a function of the fit's progress from 0 to 1, or a Keras schedule
            over steps. It multiplies the mean domain loss of the whole batch. 0 is the source-only
            baseline, which reads no target.
        domain_head: a plain layer or model from the features to one or two units.
        scale_domain_head: multiply the domain head's own gradient by λ too, as the paper's update
            rule does. Its deep experiments do not.
        stop_on_collapse: raise `CollapseError` if training falls to chance on the source.

    Example:
        model = dann.DANN(network)
        model.compile(loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        model.fit(x, y, target=x_unlabelled, batch_size=64, epochs=10)
    """

    default_head_units = (256, 256)
    training_logs: ClassVar[tuple[str, ...]] = (
        "label_loss",
        "domain_loss",
        "domain_accuracy",
        "lambda",
    )

    def __init__(
        self,
        network: keras.Model | None = None,
        strength: Strength = PAPER_RAMP,
        *,
        domain_head: keras.Layer | None = None,
        scale_domain_head: bool = False,
        stop_on_collapse: bool = True,
        **kwargs: Any,
    ) -> None:
        strength = schedules.checked_strength(strength)
        super().__init__(network, domain_head, adapts=self.always_adapts or strength != 0, **kwargs)
        self.strength = strength
        self.scale_domain_head = bool(scale_domain_head)
        self.stop_on_collapse = bool(stop_on_collapse)

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        super().build(input_shape)
        self.vital_signs = self.add_weight(
            (2,),
            "zeros",
            "float32",
            trainable=False,
            autocast=False,
            aggregation="only_first_replica",
            name="vital_signs",
        )

    def call(
        self, x: Tensor, training: bool = False, target: Tensor = None, together: bool = False
    ) -> Any:
        """The prediction. With a `target`, the `Outputs` of both domains instead.

        `together` normalises them as one batch, where they have one shape.
        """
        if target is None:
            return super().call(x, training)
        # One pass is faster, and gives the same values if the network keeps no statistics.
        if can_join(x, target) and (together or not self.network.non_trainable_weights):
            both = self.split.forward(ops.concatenate([x, target]), training=training)
            count = ops.shape(x)[0]
            return Outputs(*(z[:count] for z in both)), Outputs(*(z[count:] for z in both))
        # Each domain is normalised by its own batch. The statistics to keep are the target's.
        with batch_norm.momentum(self.split, 1.0):
            source = self.split.forward(x, training=training)
        return source, self.split.forward(target, training=training)

    def train_step(self, *args: Any) -> Any:
        *state, data = args  # JAX passes the weights first
        if not self.adapts:
            return super().train_step(*args)
        (x, *inputs), y, weight = keras.utils.unpack_x_y_sample_weight(data)
        replicas = backend.replicas(self)

        def objective() -> tuple[Tensor, Any]:
            source, adaptation_loss, logs = self.adaptation(x, *inputs)
            prediction = self.split.as_output(source.prediction)
            source_loss = replicas * self.compute_loss(x, y, prediction, weight)
            loss = source_loss + adaptation_loss

            penalty = sum(ops.sum(ops.cast(term, "float32")) for term in self.losses)
            blind = collapse.blind(prediction)
            blind_loss = replicas * self.compute_loss(x, y, blind, weight) - penalty
            label_loss = source_loss - penalty
            self.vital_signs.assign_add(collapse.signs(y, label_loss, blind_loss))
            self.track(ops.shape(x)[0], loss=loss, label_loss=label_loss, **logs)
            return loss / replicas, self.compute_metrics(x, y, prediction, weight)

        return backend.descend(self, objective, *state)

    def adaptation(self, x: Tensor, target: Tensor, *inputs: Tensor) -> Adaptation:
        """The source's outputs, what is added to their loss, and its logs."""
        source, other = self(x, training=True, target=target)
        return source, *self.domain_loss(source, other, *inputs)

    def domain_loss(
        self, source: Outputs, target: Outputs, strength: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        reversal, own = (1.0, strength) if self.scale_domain_head else (strength, 1.0)
        features = (scale_gradient(each.features, -reversal) for each in (source, target))
        verdict = self.discriminator.judge(*features)
        logs = {"domain_loss": verdict.loss, "domain_accuracy": verdict.accuracy}
        return scale_gradient(verdict.loss, own), {**logs, "lambda": strength}

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        """The paper's SGD, with the gradient clipped."""
        return AnnealedSGD()

    def step_inputs(self, target: np.ndarray, step: int, planned: int) -> tuple[Any, ...]:
        return target, np.asarray(schedules.strength_at(self.strength, step, planned), "float32")

    def method_callbacks(self, progress: Progress) -> list[keras.callbacks.Callback]:
        guards = [collapse.Guard(progress)] if self.stop_on_collapse else []
        return [*super().method_callbacks(progress), *guards]

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "strength": schedules.serialize(self.strength),
            "scale_domain_head": self.scale_domain_head,
            "stop_on_collapse": self.stop_on_collapse,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        strength = schedules.deserialize(config["strength"])
        return super().from_config({**config, "strength": strength})
