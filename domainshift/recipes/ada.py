"""The recipes of Volpi et al. (2018)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from domainshift.recipes.erm import ERM
from domainshift.recipes.training import Training

if TYPE_CHECKING:
    import keras

    from feature_model import FeatureModel

MEMBER_SEED_GAP = 1000
# An ascent step on one batch, in training steps. It only feeds the estimate of the time left.
ASCENT_WORK = 0.5


@dataclass(frozen=True, kw_only=True)
class Ascending(Training):
    """What ADA adds to a training. See `ada.ADA`. `eta` is the paper's η; None calibrates it."""

    paper_min_steps: ClassVar[int]
    always_shown: ClassVar[tuple[str, ...]] = ("gamma", "rounds", "seed")

    gamma: float = 1.0
    rounds: int = 3
    eta: float | None = 1.0
    ascent_steps: int = 15
    mode: str = "pooled"
    cost: str = "semantic"
    scaling: str = "code"
    entropy: float = 0.0
    direction: str = "gradient"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("eta", self.eta != 0, "a step above 0")
        self.require("ascent_steps", self.ascent_steps > 0, "at least 1")
        if self.mode == "pooled":
            self.require("steps", self.steps > self.rounds, f"more than the {self.rounds} rounds")

    @property
    def min_steps(self) -> int:
        """The paper's, or fewer if a shortened schedule has no room for that."""
        if self.steps > self.rounds * self.paper_min_steps:
            return self.paper_min_steps
        return self.steps // (self.rounds + 1)

    @property
    def step_size(self) -> float | None:
        # The released code climbs a batch's mean loss, which divides each example's step.
        if self.eta is not None and self.scaling == "code":
            return self.eta / self.batch_size
        return self.eta

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "min_steps": self.min_steps}

    def work(self, source_size: int, done: int | None = None) -> float:
        steps = super().work(source_size, done)
        ascended = steps
        if self.mode == "pooled":
            rounds = min(self.rounds, max(steps - 1, 0) // self.min_steps)
            ascended = rounds * source_size / self.batch_size
        return steps + ascended * self.ascent_steps * ASCENT_WORK

    def wrap(self, network: "keras.Model") -> "FeatureModel":
        import ada

        return ada.ADA(
            network,
            self.gamma,
            self.rounds,
            mode=self.mode,
            min_steps=self.min_steps,
            ascent_steps=self.ascent_steps,
            step_size=self.step_size,
            cost=self.cost,
            scaling=self.scaling,
            entropy=self.entropy,
            direction=self.direction,
            seed=self.seed,
        )


@dataclass(frozen=True, kw_only=True)
class ADA(ERM, Ascending):
    """ADA of a classifier."""

    method: ClassVar[str] = "ada"
    paper_min_steps: ClassVar[int] = 100
    unlisted_defaults: ClassVar[tuple[str, ...]] = (*ERM.unlisted_defaults, "direction")


@dataclass(frozen=True)
class Ensemble:
    """Eq. 9 over trained members. See `ada.Ensemble`."""

    method: ClassVar[str] = "ensemble"
    version: ClassVar[int] = 1
    rules: ClassVar[tuple[str, ...]] = ("mean", "logit", "softmax", "image_logit", "image_softmax")

    members: tuple[Training, ...]
    rule: str = "logit"

    @classmethod
    def of(cls, members: Sequence[Training], rule: str) -> "Ensemble":
        return cls(tuple(members), rule).with_seed(members[0].seed)

    def with_seed(self, seed: int) -> "Ensemble":
        """The first member is the single model of that seed, and no two runs share a member."""
        members = (m.with_seed(seed + MEMBER_SEED_GAP * i) for i, m in enumerate(self.members))
        return Ensemble(tuple(members), self.rule)

    def source_only(self) -> Training:
        return self.members[0].source_only()

    def __str__(self) -> str:
        return f"ensemble of {len(self.members)}, rule={self.rule}"

    def settings(self) -> dict[str, Any]:
        members = [member.settings() for member in self.members]
        return {
            "method": self.method,
            "version": self.version,
            "rule": self.rule,
            "members": members,
        }
