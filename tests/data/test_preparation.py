import numpy as np
import pytest
from PIL import Image

from domainshift.data.preparation import prepared


@pytest.mark.parametrize(
    "shape", [(400, 28, 28, 1), (3, 16, 32, 3), (3, 32, 9, 1), (2, 33, 5, 3), (9, 90, 130, 3)]
)
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_each_image_gets_pillows_pixels(shape, dtype):
    white = 255 if dtype == "uint8" else 1
    images = (white * np.random.default_rng(0).random(shape)).astype(dtype)
    for image, pixels in zip(images, prepared(images), strict=True):
        for channel in range(3):
            plane = Image.fromarray(image[..., channel % shape[3]])
            expected = np.asarray(plane.resize((32, 32), Image.Resampling.LANCZOS))
            np.testing.assert_array_equal(pixels[..., channel], expected.clip(0, white))


def test_a_photo_shrinks_without_moire():
    stripes = np.indices((1, 375, 500, 1))[2] % 2
    shrunk = prepared(stripes.astype("float32"), (224, 224))
    np.testing.assert_allclose(shrunk[0, :, 1:-1], 0.5, atol=0.05)
