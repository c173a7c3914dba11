"""Metrics that are part of a Program."""

from __future__ import annotations

from dualmode import tensor as T
from dualmode.core.context import using
from dualmode.core.tensor import Tensor
from dualmode.fluid.layers.results import at_least_1d, written
from dualmode.static import variables

__all__ = ["accuracy", "auc", "mean_iou"]


def accuracy(
    input: Tensor, label: Tensor, k: int = 1, correct: Tensor | None = None, total: Tensor | None = None
) -> Tensor:
    """The share of rows whose label is among the `k` highest scores. The two counts overwrite `correct` and `total`.

    Args:
        input: Scores, as [rows, classes].
        label: The class of each row.
        k: How many of the best classes count as right.
        correct: A variable that receives the number of right rows.
        total: A variable that receives the number of rows.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> scores = paddle.to_tensor([[0.9, 0.1], [0.8, 0.2]])
        >>> fluid.layers.accuracy(scores, paddle.to_tensor([[0], [1]])).tolist()
        [0.5]
    """
    with using(grad_enabled=False):
        is_hit = (T.topk(input, k)[1] == label.reshape([-1, 1])).any(-1)
        for count, out in ((is_hit, correct), (T.ones_like(is_hit), total)):
            if out is not None:
                written(at_least_1d(count.sum().astype("int32")), out)
        return at_least_1d(is_hit.astype("float32").mean())


def auc(
    input: Tensor, label: Tensor, curve: str = "ROC", num_thresholds: int = 4095, topk: int = 1, slide_steps: int = 1
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """The AUC of all runs so far, that of the last `slide_steps` runs, and the variables that hold their counts.

    Args:
        input: Probabilities, whose last column is that of the positive class.
        label: 1 or 0 for each row.
        curve: Only "ROC".
        num_thresholds: How finely the probabilities are binned.
        topk: Only 1.
        slide_steps: How many runs the second result covers. 0 means all.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> paddle.enable_static()
        >>> main, startup = fluid.Program(), fluid.Program()
        >>> with fluid.program_guard(main, startup):
        ...     scores = paddle.to_tensor([[0.2], [0.4], [0.6], [0.8]])
        ...     area, _, _ = fluid.layers.auc(scores, paddle.to_tensor([0, 1, 0, 1]))
        >>> executor = fluid.Executor()
        >>> _ = executor.run(startup)
        >>> executor.run(main, fetch_list=[area])[0].item()
        0.75
        >>> paddle.disable_static()
    """
    overall, recent, counts = variables.auc(input, label, curve, num_thresholds, topk, slide_steps)
    return at_least_1d(overall), at_least_1d(recent), counts


def mean_iou(input: Tensor, label: Tensor, num_classes: int) -> tuple[Tensor, Tensor, Tensor]:
    """Intersection over union, averaged over the classes that occur, and each class's wrong and correct counts."""
    guess, truth = input.reshape([-1]), label.reshape([-1])

    def count(classes: Tensor, is_counted: Tensor) -> Tensor:
        return T.index_add(T.zeros([num_classes], "int32"), classes, 0, is_counted.astype("int32"))

    correct, wrong = count(guess, guess == truth), count(guess, guess != truth) + count(truth, guess != truth)
    union = (correct + wrong).astype("float32")
    mean = T.sum(correct.astype("float32") / T.clip(union, min=1.0)) / (union > 0).astype("float32").sum()
    return at_least_1d(mean), wrong, correct
