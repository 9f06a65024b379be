"""The only code that knows TensorFlow from JAX."""

import contextlib
import itertools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

Tensor = Any

NAME = keras.backend.backend()
if NAME == "tensorflow":
    import tensorflow as tf
elif NAME == "jax":
    import jax
else:
    raise ImportError(f"KERAS_BACKEND is {NAME!r}; expected 'tensorflow' or 'jax'.")


def on_cpu() -> bool:
    """Whether there is no accelerator to compute on."""
    if NAME == "jax":
        return jax.default_backend() == "cpu"
    return all(device.device_type == "CPU" for device in tf.config.get_visible_devices())


def run_ops_in_turn() -> None:
    """Gives each op all the cores: large ops run side by side would only fight over them.

    The setting is the whole process's, so it is left alone once TensorFlow has started.
    """
    if NAME == "tensorflow" and on_cpu():
        with contextlib.suppress(RuntimeError):
            tf.config.threading.set_inter_op_parallelism_threads(1)


def gradient(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """The gradient of the scalar `function(x)` by `x` alone; zero where there is none."""
    if NAME == "jax":
        return jax.grad(function)(x)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(x)
        value = function(x)
    return tape.gradient(value, x, unconnected_gradients="zero")


def gather(values: Tensor, places: Tensor) -> Tensor:
    """`values[places]`, without the passes that `ops.take` spends on negative places."""
    return values[places] if NAME == "jax" else tf.gather(values, places)


def compiled(
    function: Callable[..., Any], variables: Sequence[keras.Variable], xla: bool
) -> Callable[..., Any]:
    """Compiles a function that reads `variables`; each call sees their current values."""
    if NAME == "tensorflow":
        return tf.function(function, jit_compile=xla, autograph=False)

    @jax.jit
    def pure(values: list[Tensor], *args: Any) -> Any:
        with keras.StatelessScope(list(zip(variables, values, strict=True))):
            return function(*args)

    return lambda *args: pure([variable.value for variable in variables], *args)


def reading_weights(model: keras.Model, *state: Any) -> contextlib.AbstractContextManager[Any]:
    """Lets `train_step` call the model: JAX hands it the weights as `state`."""
    if NAME == "tensorflow":
        return contextlib.nullcontext()
    trainable, non_trainable, *_ = state[0]
    variables = model.trainable_variables + model.non_trainable_variables
    return keras.StatelessScope(list(zip(variables, [*trainable, *non_trainable], strict=True)))


def descend(model: keras.Model, objective: Callable[[], tuple[Tensor, Any]], *state: Any) -> Any:
    """A whole `train_step`: one update on `objective`, which gives a loss and the logs.

    Among several replicas, the loss is this one's share: see `replicas`.
    """
    optimizer = model.optimizer
    if NAME == "tensorflow":
        with tf.GradientTape() as tape:
            loss, logs = objective()
            loss = optimizer.scale_loss(loss)
        weights = model.trainable_weights
        gradients = tape.gradient(loss, [w.value for w in weights], unconnected_gradients="zero")
        optimizer.apply(_summed_before_clipping(optimizer, gradients), weights)
        return logs

    trainable, non_trainable, moments, metrics = state[0]
    changing = (model.non_trainable_variables, model.metrics_variables)

    def pure(trainable: list[Tensor]) -> tuple[Tensor, Any]:
        variables = itertools.chain(model.trainable_variables, optimizer.variables, *changing)
        values = itertools.chain(trainable, moments, non_trainable, metrics)
        mapping = list(zip(variables, values, strict=True))
        with keras.StatelessScope(mapping, collect_losses=True) as scope:
            loss, logs = objective()
            loss = optimizer.scale_loss(loss)
        return loss, (logs, [list(map(scope.get_current_value, group)) for group in changing])

    gradients, (logs, (non_trainable, metrics)) = jax.grad(pure, has_aux=True)(trainable)
    trainable, moments = optimizer.stateless_apply(moments, gradients, trainable)
    return logs, (trainable, non_trainable, moments, metrics)


def _summed_before_clipping(optimizer: Any, gradients: list[Tensor]) -> list[Tensor]:
    """Keras clips each replica's gradient before it sums them. Give one replica the whole sum."""
    inner, context = (
        getattr(optimizer, "inner_optimizer", optimizer),
        tf.distribute.get_replica_context(),
    )
    if context.num_replicas_in_sync == 1 or not (
        inner.global_clipnorm or inner.clipnorm or inner.clipvalue
    ):
        return gradients
    first = tf.equal(context.replica_id_in_sync_group, 0)
    summed = context.all_reduce("SUM", list(map(tf.convert_to_tensor, gradients)))
    return [gradient * tf.cast(first, gradient.dtype) for gradient in summed]


def replicas(model: keras.Model) -> int:
    """How many devices share each batch, under the model's `tf.distribute` strategy.

    Their gradients are summed, so each divides its mean loss by this, as `compute_loss` does.
    """
    return model.distribute_strategy.num_replicas_in_sync if NAME == "tensorflow" else 1


def making_weights(model: keras.Model) -> contextlib.AbstractContextManager[Any]:
    """Weights made inside belong to the model's strategy."""
    return model.distribute_strategy.scope() if replicas(model) > 1 else contextlib.nullcontext()


def _shared_out(model: keras.Model, batch: Any) -> Any:
    """Equal parts of each array. A dataset's short last batch is filled up with its own rows."""

    def part(context: Any) -> Any:
        def rows(array: np.ndarray) -> Tensor:
            if array.ndim:
                size = math.ceil(len(array) / context.num_replicas_in_sync)
                start = size * context.replica_id_in_sync_group
                array = array[np.arange(start, start + size) % len(array)]
            return tf.convert_to_tensor(array)

        return keras.tree.map_structure(rows, batch)

    return model.distribute_strategy.experimental_distribute_values_from_function(part)


def endless(batch: Any) -> Any:
    """A dataset of one batch, over and over.

    Given a generator, TensorFlow makes glibc hand freed memory back at once, for the rest of the
    process. Every step would then fault its buffers in anew.
    """
    if NAME == "tensorflow":
        return tf.data.Dataset.from_tensors(batch).repeat()
    return (batch for _ in itertools.count())


def train_on(
    model: keras.Model, train_function: Callable[..., Any], batches: list[Any], *state: Any
) -> Any:
    """Runs a model's `train_function` on these batches in place of its iterator's."""
    if replicas(model) > 1:
        batches = [_shared_out(model, batch) for batch in batches]
    if NAME == "tensorflow" or model.steps_per_execution == 1:
        return train_function(*state, iter(batches))
    # JAX takes an execution's batches stacked, which a short last batch cannot join.
    for _, alike in itertools.groupby(batches, lambda b: [x.shape for x in keras.tree.flatten(b)]):
        stacked = keras.tree.map_structure(lambda *parts: np.stack(parts), *alike)
        logs, *state = train_function(*state, iter([stacked]))  # type: ignore[assignment]
    return logs, *state


def mapped_loop(train_step: Callable[..., Any]) -> Callable[..., Any]:
    """JAX: `count` steps of many models in one call, with their batches gathered on the device.

    The result takes `(states, inputs, rows, labels, count)` and gives the new states. Each array of
    `states` is stacked over the models, and `rows` and `labels` over steps and then models.
    """

    def loop(states: Any, inputs: Tensor, rows: Tensor, labels: Tensor, count: int) -> Any:
        def step(index: Tensor, states: Any) -> Any:
            return jax.vmap(train_step)(states, (inputs[rows[index]], labels[index]))[1]

        return jax.lax.fori_loop(0, count, step, states)

    return jax.jit(loop, donate_argnums=0)


def keep_compilations(folder: Path) -> None:
    """JAX on an accelerator: keeps compiled code for later processes, unless that is set."""
    if NAME == "jax" and not on_cpu() and not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(folder))


def has_fused_normalisation() -> bool:
    """Under JAX, XLA fuses Keras's own."""
    return NAME == "tensorflow"


def normalise(x: Tensor, scale: Any, offset: Any, epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """Channels-last maps, normalised by their batch; and its mean and variance."""
    y, mean, variance, *_ = tf.raw_ops.FusedBatchNormV3(
        x=x, scale=scale, offset=offset, mean=[], variance=[], epsilon=epsilon
    )
    count = tf.cast(tf.reduce_prod(tf.shape(x)[:-1]), variance.dtype)
    return y, mean, variance * (count - 1) / count  # Keras has no Bessel's correction


def has_fused_kernels(gradient: Tensor) -> bool:
    """Whether the updates below can take this gradient. Under JAX, XLA fuses Keras's own."""
    return (
        NAME == "tensorflow"
        and isinstance(gradient, tf.Tensor)
        and not tf.distribute.has_strategy()
    )


def apply_adam(
    variable: keras.Variable, momentum: keras.Variable, velocity: keras.Variable, **inputs: Any
) -> None:
    """Updates a weight and both its moments in one pass over memory."""
    tf.raw_ops.ResourceApplyAdam(
        var=variable.handle, m=momentum.handle, v=velocity.handle, **inputs
    )


def apply_momentum(variable: keras.Variable, momentum: keras.Variable, /, **inputs: Any) -> None:
    """Updates a weight and its momentum in one pass over memory."""
    tf.raw_ops.ResourceApplyKerasMomentum(var=variable.handle, accum=momentum.handle, **inputs)
