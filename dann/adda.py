"""Adversarial discriminative domain adaptation as a Keras model."""

from typing import Any

import keras
import numpy as np
from keras import ops

from dann import collapse
from dann.two_domains import TwoDomainModel
from feature_model import FusedAdam, backend, checks
from feature_model.backend import Tensor
from feature_model.feeds import Pool
from feature_model.losses import ExampleLoss
from feature_model.progress import Progress

PROBE_SIZE = 256
# The most that a trained network's loss can be, as a share of chance.
TRAINED = 0.9
# The commonest answer's share of the target: at most, before adapting; at least, in a collapse.
VARIED, UNIFORM = 0.7, 0.9
LEAST_PROBE = 32


@keras.saving.register_keras_serializable("dann")
class TwoRateAdam(FusedAdam):
    """Adam whose first `slow_weights` weights learn at `slow_share` of its rate."""

    def __init__(
        self, *args: Any, slow_weights: int, slow_share: float = 0.01, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.slow_weights, self.slow_share = slow_weights, checks.number("slow_share", slow_share)

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        slow = self._get_variable_index(variable) < self.slow_weights
        super().update_step(gradient, variable, learning_rate * (self.slow_share if slow else 1))

    def get_config(self) -> dict[str, Any]:
        own = {"slow_weights": self.slow_weights, "slow_share": self.slow_share}
        return {**super().get_config(), **own}


@keras.saving.register_keras_serializable("dann")
class ADDA(TwoDomainModel):
    """Fits a trained network's extractor to the target (Tzeng et al., 2017).

    The first `fit` keeps a frozen copy of the weights, which gives the source's features. The
    extractor is then trained in place until the domain head takes its target features for those.
    The label head gets no gradient, and the source's labels only show that the network is trained.

    Args:
        stop_on_collapse: raise `CollapseError` if a classifier comes to give the target one class.

    Example:
        model = dann.ADDA(trained_network)
        model.compile(loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        model.fit(x, y, target=x_unlabelled, batch_size=64, epochs=2)
    """

    default_head_units = (500, 500)
    training_logs = ("domain_loss", "domain_accuracy")

    def __init__(
        self,
        network: keras.Model | None = None,
        *,
        domain_head: keras.Layer | None = None,
        stop_on_collapse: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, domain_head, adapts=True, **kwargs)
        self.stop_on_collapse = bool(stop_on_collapse)

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        super().build(input_shape)
        fixed: dict[str, Any] = {"initializer": "zeros", "trainable": False, "autocast": False}
        self.has_copy = self.add_weight((), dtype="float32", name="has_copy", **fixed)
        self._copy = [
            self.add_weight(w.shape, dtype=w.dtype, **fixed) for w in self.network.weights
        ]

    def train_step(self, *args: Any) -> Any:
        *state, data = args  # JAX passes the weights first
        (x, target), y, weight = keras.utils.unpack_x_y_sample_weight(data)

        def fooling_loss(features: Tensor) -> Tensor:
            return ops.mean(ops.softplus(self.discriminator.logits(features, training=False)))

        def objective() -> tuple[Tensor, Any]:
            with self._as_the_copy():
                source = self.split.forward(x, training=False)
            # In inference mode like the copy: dropout in one domain alone would give it away.
            features = self.split.forward(target, training=False).features
            fixed = ops.stop_gradient(features)
            verdict = self.discriminator.judge(ops.stop_gradient(source.features), fixed)
            # The extractor alone follows the loss with the domains' labels swapped.
            direction = ops.stop_gradient(backend.gradient(fooling_loss, fixed))
            pull = ops.sum(ops.cast(features, "float32") * ops.cast(direction, "float32"))
            self.track(
                ops.shape(x)[0],
                loss=verdict.loss + fooling_loss(fixed),
                domain_loss=verdict.loss,
                domain_accuracy=verdict.accuracy,
            )
            prediction = self.split.as_output(source.prediction)
            loss = (verdict.loss + pull) / backend.replicas(self)
            return loss, self.compute_metrics(x, y, prediction, weight)

        return backend.descend(self, objective, *state)

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        """The paper's Adam, with the network at 1% of the rate, or it outruns the domain head."""
        if not (slow := len(self.network.trainable_weights)):
            raise ValueError("ADDA adapts a trained network, but this one has no weights to train.")
        return TwoRateAdam(2e-4, beta_1=0.5, epsilon=1e-8, slow_weights=slow)

    def method_callbacks(self, progress: Progress) -> list[keras.callbacks.Callback]:
        probe = progress.feed.sample(PROBE_SIZE)

        # At the first epoch, as a callback may restore a checkpoint when the fit begins.
        def keep_copy(epoch: int, logs: Any) -> None:
            if not self.has_copy.numpy():
                self._require_trained(probe.x, probe.y)
                for kept, weight in zip(self._copy, self.network.weights, strict=True):
                    kept.assign(ops.copy(weight.value))
                self.has_copy.assign(1.0)

        copier = keras.callbacks.LambdaCallback(on_epoch_begin=keep_copy)
        callbacks, target = [*super().method_callbacks(progress), copier], progress.feeds["target"]
        # Only a random sample shows a collapse: a stream's first batches may hold one class.
        if (
            self.stop_on_collapse
            and isinstance(target, Pool)
            and target.size >= LEAST_PROBE
            and ExampleLoss(self.loss, self.split).classifies
            and len(self.split.output.shape) == 2
        ):
            callbacks.append(_Guard(target.sample(PROBE_SIZE).x))
        return callbacks

    def commonest_shares(self, x: np.ndarray) -> tuple[float, float]:
        """The share of `x` that gets the commonest answer, before the adaptation and now."""

        def share() -> float:
            logits = ops.convert_to_numpy(self.split.forward(x, training=False).logits)
            answers = logits > 0 if self.split.is_binary else logits.argmax(-1)
            return float(np.unique(answers, axis=0, return_counts=True)[1].max() / len(x))

        with self._as_the_copy():
            before = share()
        return before, share()

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "stop_on_collapse": self.stop_on_collapse}

    def _as_the_copy(self) -> keras.StatelessScope:
        return keras.StatelessScope(list(zip(self.network.weights, self._copy, strict=True)))

    def _require_trained(self, x: Tensor, y: Tensor) -> None:
        prediction = self(x)
        loss, blind_loss = (
            float(self.compute_loss(x, y, answers, training=False) - sum(self.losses))
            for answers in (prediction, collapse.blind(prediction))
        )
        if (y != y[0]).any() and loss > TRAINED * blind_loss:
            raise ValueError(
                f"ADDA adapts a trained network, but this one is at chance on the source (loss "
                f"{loss:.3g}). Fit it on the source first."
            )


class _Guard(keras.callbacks.Callback):
    def __init__(self, probe: np.ndarray) -> None:
        super().__init__()
        self._probe = probe

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        before, now = self.model.commonest_shares(self._probe)
        if before <= VARIED and now >= UNIFORM:
            raise collapse.CollapseError(
                f"ADDA collapsed by epoch {epoch + 1}: {now:.0%} of the target gets one class, up "
                f"from {before:.0%}. Lower the learning rate or take fewer steps."
            )
