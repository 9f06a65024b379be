"""The recipe of Tzeng et al. (2017)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from domainshift.data import Domain, Source
from domainshift.recipes.erm import ERM
from domainshift.recipes.training import NextFit, Trained, cross_entropy, curves_of

# Appendix B adapts one source model to many targets in a row. Holds weights and curves.
_last_source_model: dict[tuple[ERM, Source], tuple[list[np.ndarray], list[Any]]] = {}


@dataclass(frozen=True, kw_only=True)
class ADDA(ERM):
    """ERM for `steps`, then `dann.ADDA` for `adapt_steps` at `adapt_rate`."""

    method: ClassVar[str] = "adda"
    version: ClassVar[int] = 2

    adapt_steps: int = 300
    adapt_rate: float = 2e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("adapt_steps", self.adapt_steps > 0, "at least 1")
        self.require("adapt_rate", self.adapt_rate > 0, "a rate above 0")

    @property
    def uses_target(self) -> bool:
        return True

    @property
    def total_steps(self) -> int:
        return self.steps + self.adapt_steps

    def train(self, source: Source, target: Domain | None, next_fit: NextFit = dict) -> Trained:
        import dann

        assert target is not None
        erm = self.source_only()
        # Asked for even if the first is skipped, so that the second always gets the same folder.
        source_fit, adapting_fit = next_fit(), next_fit()
        if (erm, source) not in _last_source_model:
            _last_source_model.clear()
            trained = erm.train(source, None, lambda: source_fit)
            _last_source_model[erm, source] = trained.model.get_weights(), curves_of(trained.model)
        weights, curves = _last_source_model[erm, source]
        start = erm.build(source.classes, source.shape)
        start.set_weights(weights)
        with self.in_precision():
            model = dann.ADDA(start.network, seed=self.seed)
        model.compile(loss=cross_entropy())
        model.optimizer.learning_rate = self.adapt_rate
        arguments = {"steps_per_epoch": self.adapt_steps, **adapting_fit}
        self.fit(
            model, source.lazy_inputs(), source.labels, target=target.lazy_inputs(), **arguments
        )
        return Trained(model, {"curves": curves})
