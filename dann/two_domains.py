"""What DANN and ADDA share: a target beside the source, a domain head, and their logs."""

from typing import Any, ClassVar, Self

import keras

from dann.discriminator import Discriminator, domain_head
from feature_model import FeatureModel, checks, feeds
from feature_model.examples import Examples
from feature_model.progress import Progress, StepData


class TwoDomainModel(FeatureModel):
    """Its `train_step` receives `((x, *step_inputs), y[, sample_weight])`.

    Attributes:
        adapts: false for the source-only baseline, which has no domain head and reads no target.
    """

    # Whether the target teaches the label head too, and so even with no λ or frozen features.
    always_adapts: ClassVar[bool] = False
    default_head_units: ClassVar[tuple[int, ...]]
    training_logs: ClassVar[tuple[str, ...]]

    def __init__(
        self, network: keras.Model | None, given: keras.Layer | None, adapts: bool, **kwargs: Any
    ) -> None:
        if not isinstance(given, keras.Layer | None):
            raise ValueError(f"`domain_head` must be a Keras layer or model. Received: {given!r}")
        head = (given or domain_head(*self.default_head_units)) if adapts else None
        trackers = [keras.metrics.Mean(name) for name in self.training_logs if adapts]
        parts = {"domain_head": head, "_trackers": trackers, **kwargs.pop("parts", {})}
        super().__init__(network, parts=parts, **kwargs)

    @property
    def adapts(self) -> bool:
        return self.domain_head is not None

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        super().build(input_shape)
        if self.adapts:
            self.discriminator = Discriminator(self.domain_head, self.split.feature_shape)

    def fit(
        self, x: Any = None, y: Any = None, *args: Any, target: Any = None, **kwargs: Any
    ) -> keras.callbacks.History:
        """As `FeatureModel.fit`, with `batch_size` examples from each domain in a step.

        Args:
            target: the unlabelled inputs, in any number: an array, a sparse matrix or a batched
                dataset, whose labels, if it has any, are never read.
        """
        if self.adapts:
            _check_target(x, target)
        return super().fit(x, y, *args, target=target, **kwargs)

    def method_data(self, progress: Progress, shuffle: bool, seed: int, **inputs: Any) -> StepData:
        target = inputs.pop("target")
        plain = super().method_data(progress, shuffle, seed, **inputs)
        if not self.adapts:
            return plain
        if not (self.always_adapts or self.split.features.trainable_weights):
            raise ValueError(
                "No weight before the features is trainable, so nothing can adapt. Unfreeze some "
                "layers, or put a trainable Dense layer before the last one."
            )
        size, steps = progress.feed.batch_size, progress.steps_per_epoch
        try:
            # Another seed, or equal-sized domains would pair the same rows in every pass.
            feed = feeds.unlabelled(
                target,
                self.split.check_shape,
                size,
                steps,
                shuffle,
                seed + 1,
                progress.feed.augment,
            )
        except ValueError as error:
            raise ValueError(f"In the target: {error}") from None
        progress.feeds["target"] = feed

        def step_data(batch: Examples, step: int) -> Any:
            inputs = (batch.x, *self.step_inputs(feed.next_batch().x, step, progress.planned))
            return batch._replace(x=inputs).as_batch()

        return step_data

    def step_inputs(self, target: Any, step: int, planned: int) -> tuple[Any, ...]:
        """The target's batch, then any schedules' values: as inputs, they reach a compiled step."""
        return (target,)

    def test_step(self, *args: Any) -> Any:
        result = super().test_step(*args)
        logs = result if isinstance(result, dict) else result[0]  # JAX adds its state
        for tracker in self._trackers:
            del logs[tracker.name]
        return result

    def train_on_batch(self, *args: Any, **kwargs: Any) -> Any:
        if self.adapts:
            raise ValueError("`train_on_batch` has no target: use `fit(x, y, target=...)`.")
        return super().train_on_batch(*args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        head = keras.saving.serialize_keras_object(self.domain_head)
        return {**super().get_config(), "domain_head": head}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        head = keras.saving.deserialize_keras_object(config["domain_head"])
        return super().from_config({**config, "domain_head": head})


def _check_target(source: Any, target: Any) -> None:
    if target is None:
        raise ValueError("The target is missing: call `fit(x, y, target=x_unlabelled)`.")
    if isinstance(target, tuple):
        raise ValueError("The target is a tuple; expected the target's inputs alone, unlabelled.")
    checks.same_columns(source, target, "target")
