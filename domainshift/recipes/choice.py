"""Which recipe and network suit a method and some data."""

import dataclasses
import math
from typing import Any

from domainshift.data import SAMPLE_SOURCE, Source, reviews
from domainshift.data.images import LARGEST_SMALL_SIDE
from domainshift.errors import UserError
from domainshift.recipes import dann
from domainshift.recipes.ada import ADA
from domainshift.recipes.adda import ADDA
from domainshift.recipes.classifier import BACKBONES, DIGITS, FILE, Classifier
from domainshift.recipes.dann import DANN
from domainshift.recipes.erm import ERM, SAMPLE_STEPS

METHODS: dict[str, type[Classifier]] = {"erm": ERM, "ada": ADA, "dann": DANN, "adda": ADDA}
BACKBONE = "resnet50"
# Outside the papers, a schedule grows with the source, to read it at least this often.
LEAST_PASSES = 5

_CAREFUL = DANN(domain_units=(256, 256), strengths=(0.1,), steps=1500, learning_rate=2e-4)
_TABLE = DANN(network="table", encoding="standardised", strengths=(0.3,), steps=1000)
# DANN's recipe for each network. The other methods take its schedule, but on the digit network.
_OF_THE_PAPERS = {
    DIGITS: DANN(network=DIGITS, strengths=(0.1,), learning_rate=3e-4),
    **{r.network: r for r in (dann.MNIST, dann.SVHN, dann.SYN, dann.SIGNS, dann.REVIEWS)},
}
NETWORKS = (*_OF_THE_PAPERS, _TABLE.network)
_FOR_TABLES = (_TABLE.network, dann.REVIEWS.network)
_LEAST_SIDES = {DIGITS: 16, "mnist": 16, "svhn_small": 16, "svhn": 29, "signs": 28}
FOR_IMAGES = tuple(_LEAST_SIDES)
_DANN_PAPER_NETWORKS = {"svhn": "svhn_small", "syn": "svhn", "gtsrb": "signs", "synsigns": "signs"}


def recipe_for(
    method: str,
    source: Source,
    *,
    network: str | bytes | None = None,
    backbone: str | None = None,
    fine_tune: bool = False,
    **settings: Any,
) -> Classifier:
    """The method on a network that fits the source, with a schedule that suits both.

    Args:
        method: a name in `METHODS`.
        network: a name in `NETWORKS`, or the content of a `.keras` file.
        backbone: a pretrained network, in place of `network`. Photos get `BACKBONE` unasked.
        fine_tune: train the backbone too.
        settings: any fields of the method's recipe.
    """
    if method not in METHODS:
        raise UserError(f"Received method={method}; expected one of {list(METHODS)}.")
    if source.classes < 2:
        raise UserError(
            f"{source.name} has only the class {source.class_names[0]!r}; expected more."
        )
    base = _base(source, network, backbone, fine_tune, adversarial=method == "dann")
    if method == "dann":
        defaults = dataclasses.asdict(base)
    elif base.network == DIGITS:
        defaults = {"network": DIGITS}
    else:
        defaults = dataclasses.asdict(base.reduced_to(Classifier))
    if method == "ada":
        defaults["eta"] = None  # the paper's step suits only its own network and pixels
    if source.name == SAMPLE_SOURCE:
        defaults["steps"] = SAMPLE_STEPS
    elif base.network not in _OF_THE_PAPERS:
        steps = LEAST_PASSES * len(source) / (settings.get("batch_size") or base.batch_size)
        defaults["steps"] = max(base.steps, 100 * math.ceil(steps / 100))
    return METHODS[method](**defaults | settings)


def _base(
    source: Source,
    network: str | bytes | None,
    backbone: str | None,
    fine_tune: bool,
    adversarial: bool,
) -> DANN:
    pretrained, is_table = bool(backbone or fine_tune), len(source.shape) == 1
    if network and pretrained:
        raise UserError("Received --network with --backbone or --fine_tune; expected only one.")
    if isinstance(network, bytes):
        return dataclasses.replace(_CAREFUL, network=FILE, network_file=network)
    if pretrained or (not network and not is_table and max(source.shape[:2]) > LARGEST_SMALL_SIDE):
        return _on_backbone(source, backbone or BACKBONE, fine_tune)
    network = network or _usual_network(source, adversarial)
    if network not in NETWORKS:
        raise UserError(
            f"Received --network={network}; expected a .keras file or one of {NETWORKS}."
        )
    if is_table != (network in _FOR_TABLES):
        raise UserError(
            f"Received --network={network} for {source.name}, whose examples have shape "
            f"{source.shape}. A table needs one of {_FOR_TABLES}, and images any other."
        )
    if not is_table and min(source.shape[:2]) < (least := _LEAST_SIDES[network]):
        raise UserError(
            f"Received images of {source.shape[0]}×{source.shape[1]}; the network {network!r} "
            f"needs at least {least}×{least}. Raise --size."
        )
    return _OF_THE_PAPERS.get(network, _TABLE)


def _on_backbone(source: Source, backbone: str, fine_tune: bool) -> DANN:
    if backbone not in BACKBONES:
        raise UserError(f"Received --backbone={backbone}; expected one of {BACKBONES}.")
    if len(source.shape) == 1:
        raise UserError(
            f"{source.name} is a table, and a backbone reads images. Leave out --backbone and "
            "--fine_tune."
        )
    if fine_tune:
        return dataclasses.replace(_CAREFUL, network=backbone)
    return dataclasses.replace(dann.OFFICE_FROZEN, encoding=backbone)


def _usual_network(source: Source, adversarial: bool) -> str:
    if len(source.shape) == 1:
        return dann.REVIEWS.network if source.name in reviews.DOMAINS else _TABLE.network
    return _DANN_PAPER_NETWORKS.get(source.name, "mnist") if adversarial else DIGITS
