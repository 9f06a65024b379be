"""Domain-adversarial training (Ganin et al., 2016): adapt with unlabelled target data."""

from dann.adapt import Adapt
from dann.adda import ADDA
from dann.bound import Bound, target_risk_bound
from dann.collapse import CollapseError
from dann.deviance import BinomialDeviance
from dann.discriminator import domain_head
from dann.divergence import h_divergence, proxy_a_distance
from dann.model import DANN
from dann.reversal import GradientReversal, scale_gradient
from dann.schedules import AnnealedSGD, Ramp
from dann.validation import ReverseValidation, Selection

__all__ = [
    "ADDA",
    "DANN",
    "Adapt",
    "AnnealedSGD",
    "BinomialDeviance",
    "Bound",
    "CollapseError",
    "GradientReversal",
    "Ramp",
    "ReverseValidation",
    "Selection",
    "domain_head",
    "h_divergence",
    "proxy_a_distance",
    "scale_gradient",
    "target_risk_bound",
]
