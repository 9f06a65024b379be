"""One frozen dataclass per method: all that defines a training. Listing them loads no backend."""

from domainshift.recipes import beyond, dann, segmentation
from domainshift.recipes.ada import ADA, Ascending, Ensemble
from domainshift.recipes.adda import ADDA
from domainshift.recipes.beyond import Adapt, Generalize
from domainshift.recipes.classifier import BACKBONES, Classifier
from domainshift.recipes.dann import DANN
from domainshift.recipes.erm import ERM, PAPER_STEPS, SAMPLE_STEPS
from domainshift.recipes.training import PRECISIONS, Trained, Training

Recipe = Training | Ensemble

__all__ = [
    "ADA",
    "ADDA",
    "BACKBONES",
    "DANN",
    "ERM",
    "PAPER_STEPS",
    "PRECISIONS",
    "SAMPLE_STEPS",
    "Adapt",
    "Ascending",
    "Classifier",
    "Ensemble",
    "Generalize",
    "Recipe",
    "Trained",
    "Training",
    "beyond",
    "dann",
    "segmentation",
]
