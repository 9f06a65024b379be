"""Finds a network's features and logits."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import KerasTensor, layers, ops

from feature_model import graph, tuning
from feature_model.backend import Tensor
from feature_model.graph import Call

CONVOLUTIONS = (layers.Conv1D, layers.Conv2D, layers.Conv3D)
SQUASHES = ("softmax", "sigmoid")


class Outputs(NamedTuple):
    features: Tensor
    logits: Tensor
    prediction: Tensor


class Split:
    """A network seen as features and a head. It shares the network's layers and weights.

    Args:
        network: a Sequential or Functional model with one input and one output.
        input_shape: with the batch axis; used if the network does not know its own.
        at: the layer whose output is the features. By default they are the input of the final
            Dense or 1×1 convolution.

    Attributes:
        squash: "softmax" or "sigmoid" if the network ends in one, else None.
    """

    def __init__(
        self, network: keras.Model, input_shape: Sequence[int | None] = (), at: str | None = None
    ) -> None:
        self.network = network
        self.input = _input_of(network, input_shape)
        trace = graph.Trace(network, self.input)
        if len(keras.tree.flatten(trace.output)) != 1:
            raise ValueError(f"Network {network.name!r} has several outputs; expected one.")
        (self.output,) = keras.tree.flatten(trace.output)
        # A dict stays a dict. Keras unwraps a list of one.
        self._output_structure = trace.output if isinstance(trace.output, dict) else self.output
        self._calls = trace.calls
        self._features = _find_features(trace, at, network)
        self.squash, self._logits = self._find_logits()
        self.forward = self.runner(for_input_gradient=False)

    @functools.cached_property
    def features(self) -> keras.Model:
        return keras.Model(self.input, self._features, name="features")

    @functools.cached_property
    def head(self) -> keras.Model:
        return keras.Model(self._features, self.output, name="head")

    @property
    def all_layers(self) -> list[keras.Layer]:
        """The network's layers, those of nested models included."""
        found, queue = {}, [self.network]
        while queue:
            layer = queue.pop()
            queue += getattr(layer, "layers", [])
            found[id(layer)] = layer
        return list(found.values())

    @property
    def feature_shape(self) -> tuple[int | None, ...]:
        return self._features.shape

    @property
    def uses_float16(self) -> bool:
        return any(getattr(call.op, "compute_dtype", None) == "float16" for call in self._calls)

    @property
    def looks_up_input(self) -> bool:
        first = (call for call in self._calls if any(x is self.input for x in call.inputs))
        return any(isinstance(call.op, layers.Embedding) for call in first)

    @property
    def is_binary(self) -> bool:
        """Whether each logit stands for its own yes or no."""
        return self.squash == "sigmoid" or self.output.shape[-1] == 1

    @property
    def ends_in_logits(self) -> bool:
        """Whether the output is sure to be unbounded scores."""
        last = next(call.op for call in self._calls if call.output is self.output)
        return _is_linear_head(last) and last.activation is keras.activations.linear

    def as_output(self, prediction: Tensor) -> Any:
        return keras.tree.pack_sequence_as(self._output_structure, [prediction])

    def check_shape(self, shape: Sequence[int | None]) -> None:
        given, expected = tuple(shape[1:]), self.input.shape[1:]
        full = (*given, 1) if len(given) == len(expected) - 1 else given
        if len(full) != len(expected) or any(
            None not in (a, b) and a != b for a, b in zip(full, expected, strict=True)
        ):
            raise ValueError(
                f"Received examples of shape {given}, but network {self.network.name!r} expects "
                f"{expected}. The first axis counts the examples."
            )

    def runner(self, for_input_gradient: bool) -> keras.Layer:
        """A layer that gives `Outputs` by the fastest calls for this machine and purpose."""
        wanted = (self._features, self._logits, self.output)
        calls = {
            training: tuning.tune(self._calls, wanted, for_input_gradient, training)
            for training in (False, True)
        }

        def run(x: Tensor, training: bool) -> Outputs:
            self.check_shape(x.shape)
            x = ops.convert_to_tensor(x, sparse=False)
            # A cast to a declared integer type would erase a small perturbation.
            if "float" in self.input.dtype:
                x = ops.cast(x, self.input.dtype)
            if len(x.shape) == len(self.input.shape) - 1:  # grey images without a channel axis
                x = ops.expand_dims(x, -1)
            return Outputs(*graph.replay(calls[training], self.input, x, wanted))

        return _Runner(run)

    def _find_logits(self) -> tuple[str | None, KerasTensor]:
        for call in reversed(self._calls):
            if squash := _squash_of(call.op):
                break
            if getattr(call.op, "weights", None) or call.output is self._features:
                return None, self.output
        else:
            return None, self.output
        if call.output is not self.output:
            function, x = functools.partial(_unsquash, squash), self.output
        elif type(call.op) in (layers.Dense, *CONVOLUTIONS):
            function, x = functools.partial(_before_activation, call.op), call.inputs[0]
        elif getattr(call.op, "weights", None):
            function, x = functools.partial(_unsquash, squash), self.output
        else:
            return squash, call.inputs[0]
        logits = KerasTensor(self.output.shape)
        self._calls.append(Call(function, (x,), logits))
        return squash, logits


class _Runner(keras.Layer):
    """Being a layer, it passes `training` on to the layers that `run` calls."""

    def __init__(self, run: Any) -> None:
        super().__init__(autocast=False, dtype="float32", name="network")
        self._run = run
        self.built = True

    def call(self, x: Tensor, training: bool = False) -> Outputs:
        return self._run(x, bool(training))


def declared_input(network: keras.Model) -> KerasTensor | None:
    """The network's symbolic input, if it has been given one."""
    if not graph.has_graph(network):
        names = [layer.name for layer in getattr(network, "layers", [])]
        raise ValueError(
            f"Cannot split {type(network).__name__} (layers: {names}): expected a Sequential or "
            "Functional model. Give its two parts as `features=` and `head=`."
        )
    inputs = getattr(network, "inputs", None)
    if inputs and len(inputs) != 1:
        raise ValueError(f"Network {network.name!r} has {len(inputs)} inputs; expected one.")
    return inputs[0] if inputs else None


def _input_of(network: keras.Model, input_shape: Sequence[int | None]) -> KerasTensor:
    declared = declared_input(network)
    if declared is not None:
        return keras.Input(declared.shape[1:], dtype=declared.dtype)
    x = keras.Input(tuple(input_shape[1:]))
    network(x)
    return x


def _find_features(trace: graph.Trace, at: str | None, network: keras.Model) -> KerasTensor:
    if at is None:
        weighted = [call for call in trace.calls if getattr(call.op, "weights", None)]
        if weighted and _is_linear_head(weighted[-1].op):
            return weighted[-1].inputs[0]
        problem = "does not end in a Dense or 1×1 convolution"
    elif isinstance(trace.named.get(at), KerasTensor):
        return trace.named[at]
    else:
        problem = f"has no layer {at!r} with a single output"
    raise ValueError(
        f"Network {network.name!r} {problem}. Name the layer that gives the features as "
        f"`feature_layer=`, or pass `features=` and `head=`. Its layers: {list(trace.named)[:-1]}."
    )


def _is_linear_head(layer: keras.Layer) -> bool:
    return isinstance(layer, layers.Dense) or (
        isinstance(layer, CONVOLUTIONS) and set(layer.kernel_size) == {1}
    )


def _squash_of(op: Any) -> str | None:
    activation = getattr(op, "activation", type(op))
    name = getattr(activation, "__name__", type(activation).__name__).lower()
    return name if name in SQUASHES else None


def _before_activation(layer: keras.Layer, x: Tensor) -> Tensor:
    x, kernel = ops.cast(x, layer.compute_dtype), ops.cast(layer.kernel, layer.compute_dtype)
    product = ops.matmul if isinstance(layer, layers.Dense) else layer.convolution_op
    return tuning.add_bias(layer, product(x, kernel))


def _unsquash(squash: str, probabilities: Tensor) -> Tensor:
    """Logits that give these probabilities, for when the network's own are out of reach."""
    p = ops.cast(probabilities, "float32")
    log_p, log_not_p = (ops.log(ops.maximum(q, 1e-30)) for q in (p, 1 - p))
    return log_p if squash == "softmax" else log_p - log_not_p
