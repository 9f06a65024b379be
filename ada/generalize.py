"""Training on random views, for when nothing is known of the target."""

from typing import Any, Self

import keras
from keras import ops

from ada.views import Transformation
from feature_model import CosineAdam, FeatureModel, backend, checks
from feature_model.backend import Tensor
from feature_model.losses import ExampleLoss, class_logits, mean_per_example
from feature_model.progress import Progress
from feature_model.viewing import check_views, checked_layer, viewed

SETTINGS = ("ascent", "gamma", "consistency")


@keras.saving.register_keras_serializable("ada")
class Generalize(FeatureModel):
    """Trains a network on a new random view of each example in every step.

    Args:
        network: any Keras network, which is trained in place. See `FeatureModel` for the other
            ways to give and split one.
        views: any layer that changes a batch at random in training, or None.
        ascent: ADA on the views' settings, which run from −1 to 1: each takes one step of this
            size up `loss − gamma × cost`, with the semantic cost measured from the plain example.
        consistency: the weight of the divergence between the answers for two views.

    Example:
        model = ada.Generalize(network, ada.views.for_data(x, y))
        model.compile(loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        model.fit(x, y, batch_size=64, epochs=30)
    """

    def __init__(
        self,
        network: keras.Model | None,
        views: keras.Layer | None,
        *,
        ascent: float = 0.0,
        gamma: float = 1.0,
        consistency: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, parts={"views": checked_layer("views", views)}, **kwargs)
        self.ascent, self.gamma = checks.number("ascent", ascent), checks.number("gamma", gamma)
        self.consistency = checks.number("consistency", consistency)
        if ascent and not isinstance(views, Transformation):
            raise ValueError(f"`ascent` needs layers of `ada.views`. Received: views={views!r}")

    def train_step(self, *args: Any) -> Any:
        *state, data = args  # JAX passes the weights first
        if self.consistency:
            data = keras.tree.map_structure(lambda part: ops.concatenate([part, part]), data)
        x, y, weight = keras.utils.unpack_x_y_sample_weight(data)
        replicas = backend.replicas(self)

        def objective() -> tuple[Tensor, Any]:
            view = self.hard_view(x, y) if self.ascent else viewed(self.views, x)
            outputs = self(view, training=True, whole=True)
            prediction = self.split.as_output(outputs.prediction)
            loss = replicas * self.compute_loss(x, y, prediction, weight)
            if self.consistency:
                logits = class_logits(outputs, self.split.is_binary)
                loss += self.consistency * divergence(*ops.split(logits, 2))
            self.track(ops.shape(x)[0], loss=loss)
            return loss / replicas, self.compute_metrics(x, y, prediction, weight)

        return backend.descend(self, objective, *state)

    def call(self, x: Tensor, training: bool = False, whole: bool = False) -> Any:
        """The prediction, or with `whole` all the `Outputs`. It takes no view."""
        return self.split.forward(x, training=training) if whole else super().call(x, training)

    def hard_view(self, x: Tensor, y: Tensor) -> Tensor:
        """A random view, after one step of ascent on its settings."""
        forward = self.split.runner(for_input_gradient=True)
        loss = ExampleLoss(self.loss, self.split)
        anchor = ops.cast(forward(x, training=False).features, "float32")

        def total(settings: Any) -> Tensor:
            outputs = forward(self.views.view(x, settings), training=False)
            cost = mean_per_example(ops.square(ops.cast(outputs.features, "float32") - anchor))
            return ops.sum(loss(y, outputs) - self.gamma * cost)

        drawn = self.views.draw(x)
        climbed = keras.tree.map_structure(
            lambda own, slope: ops.clip(own + self.ascent * ops.sign(slope), -1, 1),
            drawn,
            backend.gradient(total, drawn),
        )
        return ops.stop_gradient(self.views.view(x, climbed))

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return CosineAdam(1e-3)

    def method_callbacks(self, progress: Progress) -> list[keras.callbacks.Callback]:
        check_views(self.views, progress.feed, self.split)
        return []

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "views": keras.saving.serialize_keras_object(self.views),
            **{name: getattr(self, name) for name in SETTINGS},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        views = keras.saving.deserialize_keras_object(config["views"])
        return super().from_config({**config, "views": views})


def divergence(logits: Tensor, others: Tensor) -> Tensor:
    """The mean of the two Kullback–Leibler divergences between the answers."""
    log_p, log_q = ops.log_softmax(logits), ops.log_softmax(others)
    return ops.mean(ops.sum((ops.exp(log_p) - ops.exp(log_q)) * (log_p - log_q), -1)) / 2
