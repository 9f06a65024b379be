"""Random views, self-training and the class-confusion loss, on DANN's two-domain step."""

from typing import Any, NamedTuple, Self

import keras
import numpy as np
from keras import ops

from dann import target_losses
from dann.model import DANN, Adaptation
from dann.schedules import Ramp, Strength, strength_at
from feature_model import CosineAdam, Outputs, checks
from feature_model.backend import Tensor
from feature_model.losses import ExampleLoss, class_logits
from feature_model.progress import Progress
from feature_model.viewing import check_views, checked_layer, viewed

# The class shares are a running mean over this many steps, or over one for each class.
SHARE_STEPS = 20
# Until the target's losses start, a step reads only this much of its batch.
WAITING_ROWS = 2
SETTINGS = ("self_training", "confusion", "alignment", "threshold", "delay")


class Weights(NamedTuple):
    """Those of one step."""

    strength: Tensor
    self_training: Tensor
    confusion: Tensor
    alignment: Tensor


@keras.saving.register_keras_serializable("dann")
class Adapt(DANN):
    """Trains on views of the source, then also on its own confident answers for the target.

    Args:
        network: a Keras classifier with one class for each example, which is trained in place.
        views: any layer that changes a batch at random in training, or None.
        target_views: the same for the target. By default, `views`.
        strength: DANN's λ. At 0 the domain head only watches: beside the other losses, 0.3
            gained nothing.
        self_training: the weight of the loss that teaches each view of a target example the
            answer for the example itself, if that has a probability of at least `threshold`.
        confusion: the weight of the class-confusion loss.
        alignment: how hard those answers are at first drawn to the source's class balance, so
            that no class swallows another. It fades to 0.
        delay: the share of the fit before the target's losses ramp up.

    Where the predicted classes show that the target has another balance, only self-training acts.

    Example:
        model = dann.Adapt(network, *ada.views.for_domains(x, y, x_unlabelled))
        model.compile(loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        model.fit(x, y, target=x_unlabelled, batch_size=64, epochs=30)
    """

    always_adapts = True
    training_logs = (*DANN.training_logs, "confident", "imbalance")

    def __init__(
        self,
        network: keras.Model | None = None,
        views: keras.Layer | None = None,
        target_views: keras.Layer | None = None,
        *,
        strength: Strength = 0.0,
        self_training: float = 1.0,
        confusion: float = 1.0,
        alignment: float = 2.0,
        threshold: float = 0.9,
        delay: float = 0.3,
        **kwargs: Any,
    ) -> None:
        given = {"views": views, "target_views": target_views}
        parts = {name: checked_layer(name, layer) for name, layer in given.items()}
        super().__init__(network, strength, parts=parts, **kwargs)
        self.self_training = checks.number("self_training", self_training)
        self.confusion = checks.number("confusion", confusion)
        self.alignment = checks.number("alignment", alignment)
        self.threshold = checks.share("threshold", threshold)
        self.delay = Ramp(delay=delay).delay

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        super().build(input_shape)
        *places, units = self.split.output.shape[1:]
        if places or (self.split.is_binary and units > 1):
            raise ValueError(
                f"Network {self.network.name!r} gives several answers for each example, but Adapt "
                "expects one class. Use DANN."
            )
        self.class_shares = self.add_weight(
            (2, max(units, 2)),
            keras.initializers.Constant(1 / max(units, 2)),
            "float32",
            trainable=False,
            autocast=False,
            aggregation="mean",
            name="class_shares",
        )

    def step_inputs(self, target: np.ndarray, step: int, planned: int) -> tuple[Any, ...]:
        ramp = Ramp(delay=self.delay)(step / planned)
        adapted = max(0, step / planned - self.delay) / (1 - self.delay)
        weights = Weights(
            strength=ramp * strength_at(self.strength, step, planned),
            # It comes in last, as it would lock in what the other losses can still mend.
            self_training=ramp * min(1, 2 * adapted) * self.self_training,
            confusion=ramp * self.confusion,
            alignment=(1 - adapted) * self.alignment,
        )
        rows = target if ramp else target[:WAITING_ROWS]
        return rows, *(np.asarray(weight, "float32") for weight in weights)

    def adaptation(self, x: Tensor, target: Tensor, *inputs: Tensor) -> Adaptation:
        weights = Weights(*inputs)
        teacher = self._probabilities(self.split.forward(target, training=False))
        x, view = viewed(self.views, x), viewed(self.target_views or self.views, target)
        # One batch, so that any batch statistics serve both domains afterwards.
        source, other = self(x, training=True, target=view, together=True)

        latest = ops.stack([ops.mean(p, 0) for p in (self._probabilities(source), teacher)])
        shares = self.class_shares + (latest - self.class_shares) / max(
            SHARE_STEPS, latest.shape[1]
        )
        self.class_shares.assign(shares)
        imbalance = target_losses.imbalance(shares[0], shares[1])
        # DANN, the alignment and the confusion loss all hand examples to classes that have few.
        trust = target_losses.balance_trust(imbalance, latest.shape[1])

        loss, logs = self.domain_loss(source, other, trust * weights.strength)
        teacher = target_losses.aligned(teacher, shares[0], shares[1], trust * weights.alignment)
        logits = class_logits(other, self.split.is_binary)
        taught, confident = target_losses.self_training(logits, teacher, self.threshold)
        loss += weights.self_training * taught
        loss += trust * weights.confusion * target_losses.class_confusion(logits)
        return source, loss, {**logs, "confident": confident, "imbalance": imbalance}

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return CosineAdam(1e-3)

    def method_callbacks(self, progress: Progress) -> list[keras.callbacks.Callback]:
        if not ExampleLoss(self.loss, self.split).classifies:
            raise ValueError(
                f"Received the loss {self.loss!r}; Adapt expects a cross-entropy. Use DANN."
            )
        check_views(self.views, progress.feed, self.split)
        check_views(self.target_views or self.views, progress.feeds["target"], self.split)
        return super().method_callbacks(progress)

    def get_config(self) -> dict[str, Any]:
        stored = map(keras.saving.serialize_keras_object, (self.views, self.target_views))
        return {
            **super().get_config(),
            **dict(zip(("views", "target_views"), stored, strict=True)),
            **{name: getattr(self, name) for name in SETTINGS},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        load = keras.saving.deserialize_keras_object
        return super().from_config(config | {n: load(config[n]) for n in ("views", "target_views")})

    def _probabilities(self, outputs: Outputs) -> Tensor:
        return ops.stop_gradient(ops.softmax(class_logits(outputs, self.split.is_binary)))
