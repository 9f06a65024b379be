"""Figure 1b of Volpi et al. (2018): ADA from MNIST to SVHN, MNIST-M, SYN and USPS.

  top     K = 1 … K rounds, against ERM and dropout
  middle  ridge, against ridge with ADA
  bottom  ensembles over γ, against an ensemble of ERM models

The paper's figure is --panels=all --runs=10. A stopped command goes on from its finished runs.
"""

from absl import flags

from domainshift import cli, figure1
from domainshift.figure1 import PUBLISHED_ADA
from domainshift.recipes import ADA, ERM, Ensemble
from domainshift.report.panels import BLUE, GREEN, RED, YELLOW, Bar, Panel

GAMMA = flags.DEFINE_float("gamma", 1.0, "γ, the price of moving, in the top and middle panels.")
K = flags.DEFINE_integer("K", 3, "The most rounds of augmentation.", lower_bound=1, upper_bound=99)
RULE = flags.DEFINE_enum(
    "rule", "logit", ["logit", "softmax"], "An ensemble takes the member with the largest one."
)
COMMAND = figure1.Command(["top", "middle", "bottom"])

DROPOUT, RIDGE = 0.5, 5e-5
ENSEMBLE_GAMMAS = (1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)


def main() -> None:
    schedule, erm, gamma = COMMAND.schedule, COMMAND.erm(), GAMMA.value
    every_k = range(1, K.value + 1)

    top = [erm, Bar("Dropout", ERM(dropout=DROPOUT, **schedule), YELLOW)]
    for k in every_k:
        published = PUBLISHED_ADA if (gamma, k) == (1, 3) else {}
        top.append(Bar(f"ADA K={k}", ADA(gamma=gamma, rounds=k, **schedule), BLUE, published))

    ridge = Bar("Ridge", ERM(ridge=RIDGE, **schedule), GREEN)
    middle = [ridge, Bar("Ridge + ADA", ADA(gamma=gamma, rounds=1, ridge=RIDGE, **schedule), BLUE)]

    erm_members = [ERM(**schedule) for _ in ENSEMBLE_GAMMAS]
    bottom = [Bar("ERM", Ensemble.of(erm_members, RULE.value), RED)]
    for k in every_k:
        members = [ADA(gamma=each, rounds=k, **schedule) for each in ENSEMBLE_GAMMAS]
        bottom.append(Bar(f"ADA K={k}", Ensemble.of(members, RULE.value), BLUE))

    panels = [
        Panel("top", f"Rounds of ADA at γ={gamma:g}, against ERM and dropout", erm, top),
        Panel("middle", f"Ridge, with and without ADA (γ={gamma:g}, K=1)", erm, middle, ridge),
        Panel(
            "bottom", f"Ensembles of seven over γ, by the largest {RULE.value}", bottom[0], bottom
        ),
    ]
    COMMAND.make("fig1b", "Figure 1b: accuracy on unseen domains", panels)


if __name__ == "__main__":
    cli.run(main)
