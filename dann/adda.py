"""Adversarial discriminative domain adaptation as a Keras model."""

from typing import Any

import keras
from keras import ops

from dann import collapse
from dann.two_domains import TwoDomainModel
from feature_model import FusedAdam, backend
from feature_model.backend import Tensor
from feature_model.progress import Progress

PROBE_SIZE = 256
# The most that a trained network's loss can be, as a share of chance.
TRAINED = 0.9


@keras.saving.register_keras_serializable("dann")
class ADDA(TwoDomainModel):
    """Fits a trained network's extractor to the target (Tzeng et al., 2017).

    The first `fit` keeps a frozen copy of the weights, which gives the source's features. The
    extractor is then trained in place until the domain head takes its target features for those.
    The label head gets no gradient, and the source's labels only show that the network is trained.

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
        **kwargs: Any,
    ) -> None:
        super().__init__(network, domain_head, adapts=True, **kwargs)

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
            with keras.StatelessScope(list(zip(self.network.weights, self._copy, strict=True))):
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
        """The paper's: Adam at 2e-4, with β₁ = 0.5."""
        return FusedAdam(2e-4, beta_1=0.5, epsilon=1e-8)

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
        return [*super().method_callbacks(progress), copier]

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
