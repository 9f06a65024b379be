"""The product's recipes in PyTorch. `generalize` and `adapt` are without their views."""

import copy
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from domainshift import data, recipes
from suite.inputs import SCENE_CLASSES, Images
from suite.programs import torch_fcn, torch_networks

ADAPT_DOMAIN_UNITS = (256, 256)


@dataclass(frozen=True)
class Style:
    """How the peer is written. docs/speed.md lists what `tuned` adds.

    Attributes:
        chunk: the examples that ascend, or are predicted, at once. None is a training batch.
        graphs: replay each step and each chunk's ascent as a CUDA graph.
    """

    tuned: bool = True
    chunk: int | None = None
    device: str = "cpu"
    graphs: bool = False

    def __post_init__(self) -> None:
        # Before any work, as only threads that start later take it over.
        torch.set_flush_denormal(self.tuned)
        torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True

    def load(self, images: Images) -> tuple[Tensor, Tensor]:
        x, y = (torch.from_numpy(array).to(self.device) for array in images.arrays())
        return x, y.long()

    def wait(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()


class Trainer:
    """Images are N×H×W×3 until a network reads them. A `network` is a name in `torch_networks`."""

    def __init__(self, recipe: Any, network: str | None, style: Style) -> None:
        torch.manual_seed(recipe.seed)
        self.recipe, self.style = recipe, style
        self._layout = torch.channels_last if style.tuned else torch.contiguous_format
        self._segments = isinstance(recipe, recipes.segmentation.ERM)
        self.network = _network(recipe, network, style.tuned)
        self.network.to(style.device, memory_format=self._layout)
        weights = list(self.network.parameters())
        if recipe.uses_target:
            units = getattr(recipe, "domain_units", ADAPT_DOMAIN_UNITS)
            self._judge = torch_networks.domain_head(self.network.width, *units)
            weights += self._judge.to(style.device).parameters()
        self._optimizer = torch.optim.Adam(
            weights, recipe.learning_rate, fused=style.tuned, capturable=style.graphs
        )
        # Graphs would keep reading the first folded copy, so they ascend the network itself.
        has_statistics = any(isinstance(m, nn.BatchNorm2d) for m in self.network.modules())
        self._folds = has_statistics and style.tuned and not style.graphs
        self._frozen: Any = None
        self._step = _graphed(self._descend) if style.graphs else self._descend
        self._climb = _graphed(self._ascend) if style.graphs else self._ascend

    def fit(self, x: Tensor, y: Tensor, target: Tensor | None = None) -> None:
        recipe, size = self.recipe, len(x)
        rounds = recipe.rounds if getattr(recipe, "mode", None) == "pooled" else 0
        for _ in range(rounds):
            self.train(x, y, recipe.min_steps)
            drawn = torch.randint(len(x), (size,), device=x.device)
            x, y = torch.cat([x, self.move(x[drawn], y[drawn])]), torch.cat([y, y[drawn]])
        self.train(x, y, recipe.steps - (rounds and rounds * recipe.min_steps), target)

    def train(self, x: Tensor, y: Tensor, steps: int, target: Tensor | None = None) -> None:
        def draws(pool: Tensor) -> Tensor:
            return torch.randint(len(pool), (steps, self.recipe.batch_size), device=x.device)

        online = getattr(self.recipe, "mode", None) == "online"
        for rows, others in zip(draws(x), draws(x if target is None else target), strict=True):
            batch, labels = x.index_select(0, rows), y[rows]
            if online:
                batch = self.move(batch, labels)
            if target is not None:
                batch = torch.cat([batch, target.index_select(0, others)])
            if self.network.training == self._segments:  # the FCN's statistics stay frozen
                self.network.train(not self._segments)
            self._step(batch, labels)
            self._frozen = None
        self.style.wait()

    def freeze(self) -> None:
        """Readies the network for ascents and prediction, until the next step."""
        if self._frozen is None:
            self._frozen = self.network.eval()
            if self._folds:
                self._frozen = _folded(self.network).to(memory_format=self._layout)

    def move(self, x: Tensor, y: Tensor) -> Tensor:
        self.freeze()
        chunk = self.style.chunk or self.recipe.batch_size
        # One block around everything lets autocast keep the weights that it has cast.
        with self._autocast():
            moved = torch.cat(list(map(self._climb, x.split(chunk), y.split(chunk))))
        self.style.wait()
        return moved

    def predict(self, x: Tensor) -> Tensor:
        self.freeze()
        chunks = x.split(self.style.chunk or self.recipe.batch_size)
        with torch.inference_mode(), self._autocast():
            return torch.cat([self._frozen(self._laid_out(each))[1] for each in chunks]).cpu()

    def _descend(self, x: Tensor, y: Tensor) -> None:
        """Images beyond the labels are the target's."""
        with self._autocast():
            features, logits = self.network(self._laid_out(x))
            loss = _cross_entropy(logits if len(x) == len(y) else logits[: len(y)], y)
            if len(x) > len(y):
                verdict = self._judge(2 * features.detach() - features)[:, 0]  # gradient reversal
                domain = (torch.arange(len(x), device=x.device) >= len(y)).float()
                loss = loss + functional.binary_cross_entropy_with_logits(verdict, domain)
            if isinstance(self.recipe, recipes.Adapt):
                loss = loss + self._self_training(x[len(y) :], logits[len(y) :])
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()

    def _self_training(self, target: Tensor, logits: Tensor) -> Tensor:
        with torch.no_grad():
            confidence, answers = self.network.eval()(self._laid_out(target))[1].softmax(1).max(1)
        losses = functional.cross_entropy(logits, answers, reduction="none")
        return (losses * (confidence >= 0.9)).mean()

    def _ascend(self, images: Tensor, y: Tensor) -> Tensor:
        x = start = self._laid_out(images)
        anchor = None
        for _ in range(self.recipe.ascent_steps):
            x = x.detach().requires_grad_()
            features, logits = self._frozen(x)
            if not self.style.tuned:
                with torch.no_grad():
                    anchor = self._frozen(start)[0].float()
            elif anchor is None:
                anchor = features.detach().float()
            cost = functional.mse_loss(features.float(), anchor)
            (gradient,) = torch.autograd.grad(
                _cross_entropy(logits, y) - self.recipe.gamma * cost, x
            )
            x = x.detach().add(gradient, alpha=len(x) * self.recipe.step_size)
        return x.permute(0, 2, 3, 1)

    def _laid_out(self, x: Tensor) -> Tensor:
        return x.permute(0, 3, 1, 2).contiguous(memory_format=self._layout)

    def _autocast(self) -> torch.autocast:
        enabled = self.recipe.precision == "bfloat16"
        return torch.autocast(self.style.device, torch.bfloat16, enabled, not self.style.graphs)


def _network(recipe: Any, name: str | None, tuned: bool) -> Any:
    if name := name or getattr(recipe, "network", None):
        return getattr(torch_networks, name)(tuned)
    if isinstance(recipe, recipes.segmentation.ERM):
        return torch_fcn.FCN(SCENE_CLASSES, recipe.backbone)
    return torch_networks.digits(tuned, recipe.dropout)


def _cross_entropy(logits: Tensor, y: Tensor) -> Tensor:
    return functional.cross_entropy(logits, y, ignore_index=data.IGNORED)


def _folded(network: nn.Module) -> Any:
    """A copy with each batch normalisation folded into its convolution."""
    network = copy.deepcopy(network)
    for chain in [each for each in network.modules() if isinstance(each, nn.Sequential)]:
        for index, (layer, following) in enumerate(itertools.pairwise(list(chain))):
            if isinstance(layer, nn.Conv2d) and isinstance(following, nn.BatchNorm2d):
                chain[index] = nn.utils.fuse_conv_bn_eval(layer, following)
                chain[index + 1] = nn.Identity()
    return network


def _graphed(function: Callable[..., Any]) -> Callable[..., Any]:
    """Captures `function` once for each size of batch, and replays it on later ones."""
    captured: dict[int, Any] = {}

    def replay(*inputs: Tensor) -> Any:
        if len(inputs[0]) not in captured:
            held, graph = [each.clone() for each in inputs], torch.cuda.CUDAGraph()
            torch.cuda.synchronize()
            with torch.cuda.stream(torch.cuda.Stream()):  # a capture cannot set libraries up
                for _ in range(3):
                    function(*held)
            with torch.cuda.graph(graph):
                captured[len(inputs[0])] = held, graph, function(*held)
        held, graph, result = captured[len(inputs[0])]
        for slot, given in zip(held, inputs, strict=True):
            slot.copy_(given)
        graph.replay()
        return None if result is None else result.clone()

    return replay
