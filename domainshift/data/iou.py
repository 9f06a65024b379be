"""Intersection over union, from one confusion matrix over a whole set of class maps."""

import numpy as np

IGNORED = 255


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts pixels by true class (rows) and predicted class, leaving out those `IGNORED`."""
    counts = np.zeros(classes * classes, np.int64)
    for true_map, predicted_map in zip(truth, predicted, strict=True):  # keeps the copies small
        labelled = true_map != IGNORED
        cells = np.ravel_multi_index(
            (true_map[labelled], predicted_map[labelled]), (classes, classes)
        )
        counts += np.bincount(cells, minlength=len(counts))
    return counts.reshape(classes, classes)


def class_iou(confusion: np.ndarray) -> list[float | None]:
    """Each class's IoU; None for a class with no true pixel, whether or not it is predicted."""
    right, true = confusion.diagonal(), confusion.sum(axis=1)
    union = true + confusion.sum(axis=0) - right
    return [float(right[c] / union[c]) if true[c] else None for c in range(len(confusion))]


def mean_iou(confusion: np.ndarray) -> float:
    """The mean over the classes that have a true pixel, so all models share one denominator."""
    return float(np.mean([iou for iou in class_iou(confusion) if iou is not None]))
