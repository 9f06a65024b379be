"""What a classifier can learn from its own answers on unlabelled examples."""

from keras import ops

from feature_model.backend import Tensor

# As a share of an even split. It caps the lift of a class that the target may really lack.
SHARE_FLOOR = 0.1
BALANCE_BAND, BAND_CLASSES = (0.3, 0.6), 10
TEMPERATURE = 2.5


def imbalance(source_shares: Tensor, target_shares: Tensor) -> Tensor:
    """The χ² distance of the class shares: 0 if equal, 2 if the target has a third of them."""
    floor = SHARE_FLOOR / source_shares.shape[-1]
    return ops.sum(ops.square(target_shares - source_shares) / ops.maximum(source_shares, floor))


def balance_trust(imbalance: Tensor, classes: int) -> Tensor:
    """1 while errors could explain the imbalance, and 0 once the target's classes must differ."""
    # Among even classes the distance ends at `classes` − 1, so a few get a narrower band.
    alike, apart = (end * min(1, (classes - 1) / (BAND_CLASSES - 1)) for end in BALANCE_BAND)
    return ops.clip((apart - imbalance) / (apart - alike), 0, 1)


def aligned(
    probabilities: Tensor, source_shares: Tensor, target_shares: Tensor, power: Tensor
) -> Tensor:
    """Lifts the classes that are predicted less often on the target than on the source.

    After Berthelot et al. (2020). A `power` of 0 changes nothing.
    """
    floor = SHARE_FLOOR / probabilities.shape[-1]
    lifted = probabilities * ops.power((source_shares + floor) / (target_shares + floor), power)
    return lifted / ops.sum(lifted, -1, keepdims=True)


def self_training(logits: Tensor, teacher: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """The cross-entropy with the teacher's confident answers (Sohn et al., 2020), and their share.

    The other examples count 0 in the mean.
    """
    confident = ops.cast(ops.max(teacher, -1) >= threshold, "float32")
    answers = ops.one_hot(ops.argmax(teacher, -1), logits.shape[-1])
    losses = -ops.sum(answers * ops.log_softmax(logits), -1)
    return ops.mean(confident * losses), ops.mean(confident)


def class_confusion(logits: Tensor) -> Tensor:
    """How much of each class's probability is shared with other classes (Jin et al., 2020)."""
    log_p = ops.log_softmax(logits / TEMPERATURE)
    p = ops.exp(log_p)
    certainty = 1 + ops.exp(ops.stop_gradient(ops.sum(p * log_p, -1, keepdims=True)))
    # The diagonal and the row sums of the class-by-class matrix, without making that matrix.
    weighted = certainty * p
    return 1 - ops.mean(ops.sum(weighted * p, 0) / (ops.sum(weighted, 0) + 1e-12))
