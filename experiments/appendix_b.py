"""Appendix B of Volpi et al. (2018).

  adda  ADA, which sees no target, against ADDA with more and more unlabelled target images
  grid  ADA's γ by K

It shares its runs with Figure 1. A stopped command goes on from its finished runs.
"""

import numpy as np

from domainshift import cli, data, figure1, runs
from domainshift.errors import MissingDataError
from domainshift.recipes import ADA, ADDA
from domainshift.report.panels import BLUE, GREEN, Bar, Panel
from domainshift.runs.progress import say

COMMAND = figure1.Command(["adda", "grid"])

SIZES = {"10": 10, "100": 100, "1,000": 1000, "all": None}
GAMMAS, ROUNDS = (1e-4, 1.0, 1e4), (1, 2, 3)


def adda_bars() -> list[Bar]:
    recipe = ADDA(**COMMAND.schedule, adapt_steps=min(ADDA.adapt_steps, COMMAND.schedule["steps"]))
    by_size: dict[str, dict[str, runs.Run]] = {label: {} for label in SIZES}
    for name, test in COMMAND.benchmark.targets.items():
        try:
            pool = data.load_unlabelled(name, COMMAND.data_dir)
        except MissingDataError as error:
            say(f"ADDA has no bars for {test.title}. {error}")
            continue
        order = np.random.default_rng(0).permutation(len(pool))
        for label, size in SIZES.items():
            some = pool.take(order[:size])
            benchmark = runs.Benchmark(COMMAND.benchmark.source, {name: test}, some)
            by_size[label][name] = runs.Run(recipe, benchmark)
    return [Bar(f"ADDA {label}", subject, GREEN) for label, subject in by_size.items()]


def main() -> None:
    schedule, erm = COMMAND.schedule, COMMAND.erm()
    grid = [
        Bar(f"γ={gamma:g}\nK={k}", ADA(gamma=gamma, rounds=k, **schedule), BLUE)
        for gamma in GAMMAS
        for k in ROUNDS
    ]
    ada = Bar("ADA K=3", ADA(**schedule), BLUE, figure1.PUBLISHED_ADA)
    rivals = [erm, ada, *(adda_bars() if COMMAND.shows("adda") else [])]
    panels = [
        Panel("adda", "ADA against ADDA, by its number of unlabelled images", erm, rivals, ada),
        Panel("grid", "ADA's γ and K", erm, grid),
    ]
    COMMAND.make("appendix_b", "Appendix B: accuracy on other domains", panels)


if __name__ == "__main__":
    cli.run(main)
