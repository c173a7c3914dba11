"""Variables of a Program that outlive a run, and the metrics and printing that keep their state in them."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode import tensor as T
from dualmode.core import aliasing
from dualmode.core.context import state, using
from dualmode.core.dispatch import apply
from dualmode.core.tensor import Tensor
from dualmode.foundation import names
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn.initializer import Constant
from dualmode.nn.param_attr import create_state
from dualmode.ops import framework_ops, printing


def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: DTypeLike,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Tensor:
    """A variable that the startup program fills with `value`, and that keeps what is assigned to it between runs."""
    return create_state(name or names.generate("global_var"), shape, dtype, Constant(value))


def _area(positives: Tensor, negatives: Tensor) -> Tensor:
    """The area under the ROC curve, from counts by rising score."""
    positives, negatives = positives.astype("float64"), negatives.astype("float64")
    pairs = positives.sum() * negatives.sum()
    ordered = (positives * (T.cumsum(negatives) - negatives / 2)).sum()
    return ordered / T.clip(pairs, min=1.0)


def auc(
    input: Tensor,
    label: Tensor,
    curve: str = "ROC",
    num_thresholds: int = 4095,
    topk: int = 1,
    slide_steps: int = 1,
    ins_tag_weight: Tensor | None = None,
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """The AUC of all runs so far, that of the last `slide_steps` runs, and the variables that hold their counts.

    Args:
        input: Probabilities, whose last column is that of the positive class.
        label: 1 or 0 for each row.
        curve: Only "ROC".
        num_thresholds: How finely the probabilities are binned.
        topk: Only 1.
        slide_steps: How many runs the second result covers. 0 means all.
        ins_tag_weight: Only None.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.enable_static()
        >>> main, startup = paddle.static.Program(), paddle.static.Program()
        >>> with paddle.static.program_guard(main, startup):
        ...     scores = paddle.to_tensor([[0.2], [0.4], [0.6], [0.8]])
        ...     area, _, _ = paddle.static.auc(scores, paddle.to_tensor([0, 1, 0, 1]))
        >>> executor = paddle.static.Executor()
        >>> _ = executor.run(startup)
        >>> executor.run(main, fetch_list=[area])[0].item()
        0.75
        >>> paddle.disable_static()
    """
    if curve != "ROC" or topk != 1 or ins_tag_weight is not None:
        raise NotImplementedError("auc supports only curve='ROC' and topk=1, with no ins_tag_weight.")
    windows = [create_global_var([max(slide_steps, 1), num_thresholds + 1], 0, "int64") for _ in range(2)]
    totals = [create_global_var([1, num_thresholds + 1], 0, "int64") for _ in range(2)]
    with using(grad_enabled=False):
        bins = (input[:, -1] * num_thresholds).astype("int64")
        for is_counted, window, total in zip((label > 0, label == 0), windows, totals, strict=True):
            empty = T.zeros([num_thresholds + 1], "int64")
            counts = T.index_add(empty, bins, 0, is_counted.reshape([-1]).astype("int64")).unsqueeze(0)
            recent = T.concat([window[1:], counts]) if slide_steps else window + counts
            state.mode.commit([window, total], [recent, total + counts])
        return _area(*(each[0] for each in totals)), _area(*(each.sum(0) for each in windows)), [*windows, *totals]


def Print(
    input: Tensor,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Tensor:
    """Print up to `summarize` elements of `input` in each of the first `first_n` runs. Gradients are not printed."""
    if print_phase.lower() not in ("forward", "both"):
        raise NotImplementedError("Print shows only the forward pass. Fetch `<name>@GRAD` to see a gradient.")
    is_due = T.full([], True, "bool")
    if first_n > 0:
        runs = create_global_var([], 0, "int64")
        is_due = runs < first_n
        aliasing.store(runs, runs + 1)
    heading = " ".join(filter(None, [message, input.name if print_tensor_name else None]))
    options = {"limit": summarize, "shows_dtype": print_tensor_type, "shows_shape": print_tensor_shape}
    apply(printing.print_tensor, input, is_due, heading=heading, **options)
    return apply(framework_ops.assign, input)
