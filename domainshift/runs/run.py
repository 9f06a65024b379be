"""A recipe on its data, and the key that names it."""

import hashlib
import json
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from domainshift.data import Domain, Scenes, Source, Target
from domainshift.errors import UserError
from domainshift.recipes import ADDA, Recipe, Training


@dataclass(frozen=True, eq=False)
class Benchmark:
    """A source, the targets to score under the names that the user typed, and data to adapt to.

    Attributes:
        held_out: the source's rows that are kept for validation. See `held_out_rows`.
    """

    source: Source
    targets: dict[str, Target]
    unlabelled: Domain | None = None
    held_out: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        for target in self.targets.values():
            target.require_classes(self.source.classes)
        for other in (*self.targets.values(), self.unlabelled or self.source):
            other.require_shape_of(self.source)

    @cached_property
    def trained_on(self) -> Source:
        if not self.held_out:
            return self.source
        return self.source.take(np.delete(np.arange(len(self.source)), self.held_out))

    @cached_property
    def validation(self) -> Target | None:
        return self.source.take(np.array(self.held_out)).as_target() if self.held_out else None


@dataclass(frozen=True, eq=False)
class Run:
    """Runs with equal keys are equal."""

    recipe: Recipe
    benchmark: Benchmark

    def __post_init__(self) -> None:
        if self._uses_target and self.benchmark.unlabelled is None:
            raise UserError(f"{self.recipe.method.upper()} needs unlabelled data: --target=DATA.")

    @property
    def unlabelled(self) -> Domain | None:
        """The data to adapt to. A recipe that does not adapt never gets it."""
        return self.benchmark.unlabelled if self._uses_target else None

    @property
    def training(self) -> Training:
        """The recipe of a run that is no ensemble."""
        assert isinstance(self.recipe, Training)
        return self.recipe

    @property
    def segments(self) -> bool:
        return isinstance(self.benchmark.source, Scenes)

    @property
    def encoding(self) -> str:
        return getattr(self.recipe.members[0], "encoding", "raw")

    @cached_property
    def shared_work(self) -> Hashable:
        """Names what a process keeps from this run for the next, if anything."""
        source = self.benchmark.source
        if isinstance(self.recipe, ADDA):
            return self.recipe, source.fingerprint
        if self.encoding == "msda" and self.unlabelled:
            return frozenset([source.unlabelled.fingerprint, self.unlabelled.fingerprint])
        return None

    @property
    def members(self) -> list["Run"]:
        return [Run(member, self.benchmark) for member in self.recipe.members]

    @cached_property
    def key(self) -> str:
        """Names the run by all that decides its result."""
        targets = {name: target.fingerprint for name, target in self.benchmark.targets.items()}
        identity = [self.recipe.settings(), self.benchmark.source.fingerprint, targets]
        if self.unlabelled:
            identity.append(self.unlabelled.fingerprint)
        if self.benchmark.held_out:
            identity.append({"held_out": self.benchmark.held_out})
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        return f"{self.recipe.method}-{digest[:16]}"

    def with_seed(self, seed: int) -> "Run":
        return Run(self.recipe.with_seed(seed), self.benchmark)

    def work(self, done: int | None = None) -> float:
        return self.training.work(len(self.benchmark.source) - len(self.benchmark.held_out), done)

    @property
    def _uses_target(self) -> bool:
        return any(member.uses_target for member in self.recipe.members)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __str__(self) -> str:
        data = self.benchmark.source.title
        if self.unlabelled:
            data += f" → {len(self.unlabelled):,} unlabelled {self.unlabelled.title}"
        return f"{data}: {self.recipe}"
