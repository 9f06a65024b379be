"""Adversarial data augmentation (Volpi et al., 2018): generalise with no target data."""

from ada import theory, views
from ada.ensemble import Ensemble
from ada.generalize import Generalize
from ada.model import ADA
from ada.perturbation import perturb
from ada.rounds import Round
from ada.together import fit_together

__all__ = ["ADA", "Ensemble", "Generalize", "Round", "fit_together", "perturb", "theory", "views"]
