"""ResNets (He et al., 2016) with timm's ImageNet weights."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
from keras import KerasTensor, layers

from domainshift.errors import MissingDataError

BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3)}
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BATCH_NORM_WEIGHTS = ("weight", "bias", "running_mean", "running_var")


def resnet(
    name: str = "resnet50",
    shape: Sequence[int | None] = (None, None, 3),
    *,
    pretrained: bool = True,
) -> keras.Model:
    """RGB images of any size in 0–1 to pooled features: 512 for "resnet18", 2,048 for "resnet50".

    The weights are `timm/NAME.a1_in1k`, which huggingface_hub downloads once and keeps.
    """

    def convolve(
        x: KerasTensor, conv: str, norm: str, filters: int, size: int, stride: int
    ) -> KerasTensor:
        # Keras's "same" pads a strided convolution on one side only; these weights expect both.
        padded = size > 1 and stride > 1
        x = layers.ZeroPadding2D(size // 2)(x) if padded else x
        padding = "valid" if padded else "same"
        x = layers.Conv2D(filters, size, stride, padding, use_bias=False, name=conv)(x)
        return layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=norm)(x)

    def block(x: KerasTensor, at: str, width: int, stride: int) -> KerasTensor:
        plan = [(width, 3, stride), (width, 3, 1)]
        if name == "resnet50":
            plan = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
        y = x
        for number, settings in enumerate(plan, 1):
            y = layers.ReLU()(y) if number > 1 else y
            y = convolve(y, f"{at}.conv{number}", f"{at}.bn{number}", *settings)
        if stride > 1 or x.shape[-1] != y.shape[-1]:
            x = convolve(x, f"{at}.downsample.0", f"{at}.downsample.1", y.shape[-1], 1, stride)
        return layers.ReLU(name=at)(layers.Add()([x, y]))

    images = keras.Input(shape, name="images")
    variance = np.square(DEVIATION).tolist()
    x = layers.Normalization(mean=MEAN, variance=variance, dtype="float32")(images)
    x = layers.ReLU()(convolve(x, "conv1", "bn1", 64, 7, 2))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for stage, count in enumerate(BLOCKS[name]):
        for index in range(count):
            stride = 2 if stage and not index else 1
            x = block(x, f"layer{stage + 1}.{index}", 64 * 2**stage, stride)
    network = keras.Model(images, layers.GlobalAveragePooling2D(dtype="float32")(x), name=name)
    if pretrained:
        _load(network, weights_file(name))
    return network


def weights_file(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    file = (f"timm/{name}.a1_in1k", "model.safetensors")
    if isinstance(cached := try_to_load_from_cache(*file), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(*file))
    except Exception as error:  # The hub's errors share no narrower base class.
        raise MissingDataError(
            f"Cannot download {file[0]} from huggingface.co ({error}). On a connected machine run "
            f"`hf download {' '.join(file)}`, and copy its cache to the folder that HF_HOME names."
        ) from error


def _load(network: keras.Model, path: Path) -> None:
    from safetensors.numpy import load_file

    stored = load_file(path)
    for layer in network.layers:
        if isinstance(layer, layers.Conv2D):
            layer.set_weights([stored[f"{layer.name}.weight"].transpose(2, 3, 1, 0)])
        elif isinstance(layer, layers.BatchNormalization):
            layer.set_weights([stored[f"{layer.name}.{part}"] for part in BATCH_NORM_WEIGHTS])
