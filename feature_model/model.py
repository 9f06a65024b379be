"""The model that both methods extend."""

import contextlib
import math
import os
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from feature_model import backend, checkpoint_folder, checks, examples, feeds, identity
from feature_model.backend import Tensor
from feature_model.checkpoints import Checkpoints
from feature_model.examples import Examples
from feature_model.losses import ExampleLoss
from feature_model.optimizer import FusedAdam
from feature_model.planning import Planner
from feature_model.predictor import Predictor
from feature_model.progress import Progress, StepData
from feature_model.split import Split, declared_input


@keras.saving.register_keras_serializable("feature_model")
class FeatureModel(Predictor):
    """Trains a network in place, seen as a feature extractor and a head. By itself it is ERM.

    Args:
        network: a Sequential or Functional model. It is split before its final Dense or 1×1
            convolution.
        feature_layer: split after the layer of this name instead.
        features, head: the two parts, as any layers or models, in place of `network`.
        seed: for the order of examples. By default it follows `keras.utils.set_random_seed`.
        parts: a method's own layers and metrics, by attribute. Keras takes none after the build.
    """

    def __init__(
        self,
        network: keras.Model | None = None,
        *,
        feature_layer: str | None = None,
        features: keras.Layer | None = None,
        head: keras.Layer | None = None,
        seed: int | None = None,
        parts: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if network is None and features is not None and head is not None:
            network, feature_layer = keras.Sequential([features, head]), features.name
        elif network is None or features is not None or head is not None:
            raise ValueError("Expected either a network, or both `features=` and `head=`.")
        # Under the network's policy, `compile` adds loss scaling whenever it would for the network.
        policy = getattr(network, "dtype_policy", None)
        super().__init__(**{"dtype": policy, **kwargs}, autocast=False)
        self.network = network
        self.feature_layer = feature_layer
        self.seed = None if seed is None else checks.count("seed", seed, least=0)
        self._progress: Progress | None = None
        for name, part in (parts or {}).items():
            setattr(self, name, part)
        if (declared := declared_input(network)) is not None:
            self.build(declared.shape)

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.split = Split(self.network, input_shape, self.feature_layer)

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        return self.split.as_output(self.split.forward(x, training=training).prediction)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> Any:
        return self.network.compute_output_shape(input_shape)

    def compile(self, optimizer: Any = None, *args: Any, **kwargs: Any) -> None:
        """As in Keras. Without an optimiser it uses the method's `default_optimizer`."""
        if optimizer is None:
            optimizer = self.default_optimizer()
        elif optimizer == "adam":
            optimizer = FusedAdam()
        super().compile(optimizer, *args, **kwargs)

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        """The ADA paper's: Adam at 1e-4."""
        return FusedAdam(1e-4, epsilon=1e-8)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: dict[int, float] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
        *,
        augment: feeds.Augment | None = None,
        checkpoint_dir: str | os.PathLike[str] | None = None,
        checkpoint_seconds: float = 60,
        keep_checkpoint: bool = False,
        **method_inputs: Any,
    ) -> keras.callbacks.History:
        """As in Keras, on arrays or a batched dataset, with the data checked before step 1.

        An epoch is ⌈source size / batch size⌉ steps, whatever a method adds to the source.

        Args:
            augment: takes a batch's `(x, y[, weight])` and a NumPy generator, and returns changed
                copies. Unlike a layer, it can move an image and its mask alike.
            checkpoint_dir: a folder from which the same call goes on after a kill, to the same
                result. A fit that ends well removes its checkpoint.
            checkpoint_seconds: the time between checkpoints.
            keep_checkpoint: leave the last one, so that a kill before the model is saved costs
                little. The caller removes the folder.

        Raises:
            ValueError: the data does not fit the network or the loss, or the checkpoint is
                damaged or from another fit.
            OSError: the disk has no room for the pool or the checkpoints.
            BlockingIOError: another fit is running in `checkpoint_dir`.
            FloatingPointError: the loss or a weight became NaN or infinite.
        """
        if not self.compiled:
            raise ValueError("Call `compile()` before `fit()`.")
        checks.count("epochs", epochs)
        if steps_per_epoch is not None:
            checks.count("steps_per_epoch", steps_per_epoch)
        checks.number("checkpoint_seconds", checkpoint_seconds)
        seed = random.getrandbits(63) if self.seed is None else self.seed
        seed += initial_epoch << 64  # a resumed fit must not repeat the first epoch's batches

        with contextlib.ExitStack() as cleanup:
            folder = saved = None
            if checkpoint_dir is not None:
                folder = cleanup.enter_context(
                    checkpoint_folder.held(checkpoint_dir, keep_checkpoint)
                )
                if saved := checkpoint_folder.read(folder):
                    seed = saved["seed"]

            if examples.is_dataset(x):
                if y is not None or sample_weight is not None or validation_split or augment:
                    raise ValueError(
                        "A dataset carries its own labels and weights: `y`, `sample_weight`, "
                        "`augment` and `validation_split` need arrays."
                    )
                feed, steps = self._read(x, steps_per_epoch, class_weight, shuffle, seed, folder)
            else:
                batch_size = checks.count("batch_size", 32 if batch_size is None else batch_size)
                arrays = examples.read_arrays(x, y, sample_weight)
                if validation_split and validation_data is None:
                    arrays, validation_data = _hold_out(arrays, validation_split)
                source = next(self.checked(iter([arrays]), class_weight))
                feed = feeds.Pool(
                    source, batch_size, self.pool_copies, shuffle, seed, folder, augment=augment
                )
                steps = math.ceil(source.size / batch_size)
            if feed.batch_size % (devices := backend.replicas(self)):
                raise ValueError(
                    f"Received batches of {feed.batch_size}; expected a multiple of the "
                    f"strategy's {devices} replicas, which share each batch."
                )
            if isinstance(validation_data, tuple | list):
                checks.same_columns(x, validation_data[0], "validation data")
            self._check_validation(validation_data, validation_steps)

            progress = Progress(feed, steps_per_epoch or steps, epochs, self.steps_per_execution)
            progress.step_data = self.method_data(progress, shuffle, seed, **method_inputs)
            self._progress = progress
            cleanup.callback(setattr, self, "_progress", None)
            # Keras only builds from this batch. `make_train_function` supplies the real ones.
            example = feed.sample(devices).as_batch()
            own = [progress, *self.method_callbacks(progress)]
            own.append(Planner(progress.steps_per_epoch, progress.planned))
            given = keras.tree.flatten(callbacks or [])
            callbacks = [*own, *given]
            if folder:
                arguments = {
                    "epochs": epochs,
                    "initial_epoch": initial_epoch,
                    "steps_per_epoch": progress.steps_per_epoch,
                    "batch_size": feed.batch_size,
                    "source_size": feed.source.size if isinstance(feed, feeds.Pool) else None,
                    "shuffle": shuffle,
                    "augment": getattr(augment, "__name__", type(augment).__name__),
                    "class_weight": sorted((class_weight or {}).items()),
                    "validation_data": identity.of_validation(validation_data),
                    "validation_steps": validation_steps,
                    "validation_freq": validation_freq,
                }
                callbacks = Checkpoints(
                    self,
                    progress,
                    own,
                    given,
                    folder=folder,
                    seconds=checkpoint_seconds,
                    saved=saved,
                    seed=seed,
                    arguments=arguments,
                    verbose=verbose,
                    epochs=epochs,
                    steps=progress.steps_per_epoch,
                )
                progress.checkpoint = callbacks.save
                # The cycle would keep the pool's file on the disk until a garbage collection.
                cleanup.callback(delattr, progress, "checkpoint")
            return super().fit(
                backend.endless(example),
                epochs=epochs,
                verbose=verbose,
                callbacks=callbacks,
                validation_data=validation_data,
                shuffle=False,
                initial_epoch=saved["epoch"] if saved else initial_epoch,
                steps_per_epoch=progress.steps_per_epoch,
                validation_steps=validation_steps,
                validation_batch_size=validation_batch_size or batch_size,
                validation_freq=validation_freq,
            )

    @property
    def pool_copies(self) -> int:
        """How many times the source's size the method's pool reaches."""
        return 1

    def method_data(self, progress: Progress, shuffle: bool, seed: int, **inputs: Any) -> StepData:
        """Makes `train_step`'s data. An override takes its own arguments of `fit` from `inputs`."""
        if inputs:
            raise TypeError(f"{type(self).__name__}.fit() does not take {list(inputs)}.")
        return progress.step_data

    def method_callbacks(self, progress: Progress) -> list[keras.callbacks.Callback]:
        """What a method does between steps. It runs before the user's callbacks."""
        return []

    def track(self, count: Tensor, **values: Tensor) -> None:
        """Adds a step's values to the epoch's means."""
        for metric in self.metrics:
            if metric.name in values:
                metric.update_state(values[metric.name], count)

    def make_train_function(self, force: bool = False) -> None:
        if self.train_function is not None and not force:
            return
        super().make_train_function(force)
        keras_function = self.train_function

        # Keras reads ahead, and so would draw batches from the pool as it was before a round.
        def train_function(*args: Any) -> Any:
            if (progress := self._progress) is None:  # `train_on_batch`
                return keras_function(*args)
            *state, _ = args  # JAX passes the weights, and takes them back after the logs
            if progress.skipping:
                return ({}, *state) if state else {}
            batches = progress.next_batches()
            return backend.train_on(self, keras_function, batches, *state)

        self.train_function: Any = train_function

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": checks.MODEL_FORMAT_VERSION,
            "name": self.name,
            "input_shape": self.split.input.shape if self.built else None,
            "network": keras.saving.serialize_keras_object(self.network),
            "feature_layer": self.feature_layer,
            "seed": self.seed,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = checks.stored_config(config)
        input_shape = config.pop("input_shape")
        model = cls(keras.saving.deserialize_keras_object(config.pop("network")), **config)
        if input_shape and not model.built:  # Keras puts off building a Sequential as it loads
            model.build(tuple(input_shape))
        return model

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built:
            self.optimizer.build(self.trainable_variables)

    def _read(
        self,
        dataset: Any,
        steps: int | None,
        class_weight: dict[int, float] | None,
        shuffle: bool,
        seed: int,
        folder: Path | None,
    ) -> tuple[feeds.Feed, int]:
        """A dataset's feed, and the steps in one pass over it."""

        def whole() -> Iterator[Examples]:
            batches = examples.read_whole(dataset, steps, "steps_per_epoch")
            return self.checked(batches, class_weight)

        if self.pool_copies > 1:
            source, size = feeds.gather(whole(), folder)
            pool = feeds.Pool(source, size, self.pool_copies, shuffle, seed, folder, whole)
            return pool, math.ceil(source.size / size)

        def one_pass() -> Iterator[Examples]:
            return self.checked(examples.read_batches(dataset, shuffler), class_weight)

        start, count = feeds.scan(whole())
        shuffler = np.random.default_rng(seed) if shuffle else None
        return feeds.Stream(one_pass, start, whole), count

    def checked(
        self, batches: Iterator[Examples], class_weight: dict[int, float] | None = None
    ) -> Iterator[Examples]:
        """The batches, once each is known to fit the network and the loss."""
        loss = None
        for batch in batches:
            if not self.built:
                with backend.making_weights(self):
                    self.build((None, *batch.x.shape[1:]))
            loss = loss or ExampleLoss(self.loss, self.split)
            self.split.check_shape(batch.x.shape)
            loss.check_labels(batch.y)
            yield examples.weigh_classes(batch, class_weight, loss.takes_class_numbers)

    def _check_validation(self, data: Any, steps: int | None) -> None:
        try:
            if isinstance(data, tuple | list):
                next(self.checked(iter([examples.read_arrays(*data)])))
            elif data is not None and not isinstance(data, Iterator):
                feeds.scan(self.checked(examples.read_whole(data, steps, "validation_steps")))
        except ValueError as error:
            raise ValueError(f"In the validation data: {error}") from None


def _hold_out(source: Examples, fraction: float) -> tuple[Examples, tuple[Any, ...]]:
    kept = math.floor(source.size * (1 - fraction))
    if not 0 < kept < source.size:
        raise ValueError(
            f"validation_split={fraction} of {source.size} examples leaves none to train on or "
            "none to validate on."
        )
    training = Examples(*(examples.subset(part, slice(kept)) for part in source.as_batch()))
    return training, source.rows(slice(kept, None)).as_batch()
