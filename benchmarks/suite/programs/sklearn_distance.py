"""The proxy A-distance from scikit-learn's parts, with the product's sample, halves and costs."""

from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit, cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC

from suite.inputs import overlapping_features
from suite.worker import Turn

COSTS = (0.1, 1.0, 10.0, 100.0)


def distance(count: int, most: int) -> Turn:
    domains, random = overlapping_features(count), np.random.default_rng(0)

    def measure(most: int) -> float:
        parts = [each[random.permutation(count)[:most]] for each in domains]
        values = scale(np.concatenate(parts, dtype="float64")) / parts[0].shape[1] ** 0.5
        svm = LinearSVC(class_weight="balanced", tol=1e-2, dual=False)
        search = GridSearchCV(svm, {"C": COSTS}, cv=StratifiedShuffleSplit(1, test_size=0.5))
        accuracy = cross_val_score(search, values, np.repeat([0, 1], len(parts[0])), cv=2).mean()
        return 2 * (2 * accuracy - 1)

    measure(8)
    return partial(measure, most)
