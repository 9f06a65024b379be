"""The base of the methods: any Keras network seen as a feature extractor and a head."""

from feature_model.crops import crop_and_mirror
from feature_model.model import FeatureModel
from feature_model.optimizer import FusedAdam, FusedSGD
from feature_model.pixel_loss import PixelCrossentropy
from feature_model.planning import CosineAdam
from feature_model.split import Outputs, Split

__all__ = [
    "CosineAdam",
    "FeatureModel",
    "FusedAdam",
    "FusedSGD",
    "Outputs",
    "PixelCrossentropy",
    "Split",
    "crop_and_mirror",
]
