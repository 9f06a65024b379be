"""Plots the errors of ADA's two approximations, their bounds and the transport cost against γ.

Compares the Newton step (Theorem 1) and the data-dependent regulariser (Theorem 2) with direct
maximisation, on a random softmax head. Needs no data. Writes theory.png, .pdf and .csv.
"""

import numpy as np
from absl import flags

from domainshift import cli, files
from domainshift.report import output

OUT = flags.DEFINE_string("out", "out/theory", "Folder for the figure and its numbers.")
SEED = flags.DEFINE_integer("seed", 0, "Seed of the head and the examples.", lower_bound=0)

EXAMPLES, WIDTH, CLASSES = 200, 32, 10
GAMMAS = np.logspace(-1, 4, 41).tolist()


def main() -> None:
    # These import Keras and matplotlib, which --help should not wait for.
    from ada import theory
    from domainshift.report.theory import draw

    folder = files.writable_folder(OUT.value)
    random = np.random.default_rng(SEED.value)
    head = theory.SoftmaxHead(random.normal(size=(WIDTH, CLASSES)) / np.sqrt(WIDTH))
    features = random.normal(size=(EXAMPLES, WIDTH))
    labels = head.logits(features).argmax(axis=1)
    problem = head, features, labels
    smoothness = theory.lipschitz_constants(head).gradient

    def measure(gamma: float) -> dict[str, float]:
        worst = theory.robust_surrogate(*problem, gamma)
        gap = worst.value - theory.loss(*problem)
        regulariser = theory.regulariser(*problem, gamma)
        published_regulariser = 2 * regulariser
        columns = {
            "gamma": gamma,
            "rho": worst.rho,
            "first_order_rho": regulariser / gamma,
            "gap_ratio": gap / published_regulariser,
            "regulariser_error": abs(gap - regulariser),
            "published_regulariser_error": abs(gap - published_regulariser),
        }
        if gamma > smoothness:
            step = theory.newton_step(*problem, gamma)
            lower, upper = theory.regulariser_bounds(*problem, gamma)
            columns |= {
                "newton_error": np.linalg.norm(step - worst.maximiser, axis=1),
                "newton_bound": theory.newton_error_bound(*problem, gamma),
                "published_newton_bound": theory.published_newton_error_bound(head, gamma),
                "regulariser_bound": upper - lower,
                "lower_ratio": lower / published_regulariser,
                "upper_ratio": upper / published_regulariser,
            }
        if gamma > theory.published_smoothness(head):
            lower, upper = theory.published_regulariser_bounds(*problem, gamma)
            columns |= {
                "published_lower_ratio": lower / published_regulariser,
                "published_upper_ratio": upper / published_regulariser,
            }
        return {name: float(np.asarray(values).mean()) for name, values in columns.items()}

    measured = [measure(gamma) for gamma in GAMMAS]
    # The largest γ has every column; the CSV leaves a cell empty where its theorem does not apply.
    rows = [dict.fromkeys(measured[-1]) | row for row in measured]
    title = (
        f"A random softmax head, {WIDTH} features, {CLASSES} classes: means of {EXAMPLES} examples"
    )
    output.save(draw(rows, smoothness, title), rows, folder / "theory")
    print(f"Wrote theory.png, theory.pdf and theory.csv to {folder}")


if __name__ == "__main__":
    cli.run(main)
