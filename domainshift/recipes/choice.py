"""Which recipe and network suit a method and some data."""

import dataclasses
import math
from typing import Any

from domainshift.data import SAMPLE_SOURCE, Domain, Source, reviews
from domainshift.data.images import LARGEST_SMALL_SIDE
from domainshift.errors import UserError
from domainshift.recipes import dann
from domainshift.recipes.ada import ADA
from domainshift.recipes.adda import ADDA
from domainshift.recipes.beyond import COMPACT, Adapt, Generalize
from domainshift.recipes.classifier import BACKBONES, DIGITS, FILE, Classifier
from domainshift.recipes.dann import DANN
from domainshift.recipes.erm import ERM, SAMPLE_STEPS

METHODS: dict[str, type[Classifier]] = {
    "generalize": Generalize,
    "adapt": Adapt,
    "erm": ERM,
    "ada": ADA,
    "dann": DANN,
    "adda": ADDA,
}
BACKBONE = "resnet50"
# Outside the papers, a schedule grows with the source, to read it at least this often.
LEAST_PASSES = 5
# For generalize and adapt on a table or on frozen features.
ON_FEATURES = {"steps": 1000, "batch_size": 64}
# Dropout widens the source's margins, so that adapting does not cut into its classes.
ADAPT_ON_BACKBONE = {"dropout": 0.8, "confusion": 2.5, "learning_rate": 3e-3}

_CAREFUL = DANN(domain_units=(256, 256), strengths=(0.1,), steps=1500, learning_rate=2e-4)
_TABLE = DANN(network="table", encoding="standardised", strengths=(0.3,), steps=1000)
# DANN's recipe for each network. The other methods take its schedule, but on the digit network.
_OF_THE_PAPERS = {
    DIGITS: DANN(network=DIGITS, strengths=(0.1,), learning_rate=3e-4),
    COMPACT: DANN(network=COMPACT, strengths=(0.1,)),
    **{r.network: r for r in (dann.MNIST, dann.SVHN, dann.SYN, dann.SIGNS, dann.REVIEWS)},
}
NETWORKS = (*_OF_THE_PAPERS, _TABLE.network)
_FOR_TABLES = (_TABLE.network, dann.REVIEWS.network)
_LEAST_SIDES = {DIGITS: 16, COMPACT: 20, "mnist": 16, "svhn_small": 16, "svhn": 29, "signs": 28}
FOR_IMAGES = tuple(_LEAST_SIDES)
_DANN_PAPER_NETWORKS = {"svhn": "svhn_small", "syn": "svhn", "gtsrb": "signs", "synsigns": "signs"}


def recipe_for(
    method: str,
    source: Source,
    *,
    target: Domain | None = None,
    views: str | None = None,
    network: str | bytes | None = None,
    backbone: str | None = None,
    fine_tune: bool = False,
    **settings: Any,
) -> Classifier:
    """The method on a network that fits the source, with a schedule that suits both.

    Args:
        method: a name in `METHODS`.
        target: the unlabelled data, whose look decides its views in `adapt`.
        views: a kind in `ada.views.KINDS` or "none", in place of the one that the data suggests.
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
    base = _base(source, network, backbone, fine_tune, method)
    if method == "dann":
        defaults = dataclasses.asdict(base)
    elif method in ("generalize", "adapt"):
        defaults = _on_views(METHODS[method], base, source, target, views)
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
        defaults["steps"] = max(defaults["steps"], 100 * math.ceil(steps / 100))
    return METHODS[method](**defaults | settings)


def _on_views(
    kind: type[Classifier], base: DANN, source: Source, target: Domain | None, given: str | None
) -> dict[str, Any]:
    """The views that fit, and the network's own schedule unless it learns images from nothing."""
    defaults = dataclasses.asdict(base.reduced_to(Classifier))
    reads_images, is_new = (
        base.encoding == "raw" and len(source.shape) > 1,
        base.network in FOR_IMAGES,
    )
    views = target_views = None if given == "none" else given
    if views and not reads_images:
        raise UserError(
            f"Received --views={given}, but the network reads a table or frozen features. For "
            "photos, add --fine_tune."
        )
    if reads_images and not given:
        from ada.views import kind_of

        other = target.lazy_inputs() if target else None
        views, target_views = kind_of(source.lazy_inputs(), source.labels, other)
    if is_new:
        defaults |= {name: getattr(kind, name) for name in ("steps", "batch_size", "learning_rate")}
    elif base.encoding != "raw":
        defaults |= ON_FEATURES
    if kind is Adapt and base.encoding in BACKBONES:
        defaults |= ADAPT_ON_BACKBONE
    defaults |= {"views": views, "standardise": is_new and views not in (None, "tones")}
    return defaults | ({"target_views": target_views} if kind is Adapt else {})


def _base(
    source: Source,
    network: str | bytes | None,
    backbone: str | None,
    fine_tune: bool,
    method: str,
) -> DANN:
    pretrained, is_table = bool(backbone or fine_tune), len(source.shape) == 1
    if network and pretrained:
        raise UserError("Received --network with --backbone or --fine_tune; expected only one.")
    if isinstance(network, bytes):
        return dataclasses.replace(_CAREFUL, network=FILE, network_file=network)
    if pretrained or (not network and not is_table and max(source.shape[:2]) > LARGEST_SMALL_SIDE):
        return _on_backbone(source, backbone or BACKBONE, fine_tune)
    network = network or _usual_network(source, method)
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


def _usual_network(source: Source, method: str) -> str:
    if len(source.shape) == 1:
        return dann.REVIEWS.network if source.name in reviews.DOMAINS else _TABLE.network
    if method == "dann":
        return _DANN_PAPER_NETWORKS.get(source.name, "mnist")
    return (
        COMPACT if method == "adapt" and min(source.shape[:2]) >= _LEAST_SIDES[COMPACT] else DIGITS
    )
