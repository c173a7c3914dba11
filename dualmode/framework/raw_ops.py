"""Paddle's ops by their own names, for library code that goes around the public API."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dualmode import tensor as T
from dualmode.core import aliasing
from dualmode.core.annotations import Tensors
from dualmode.core.tensor import Tensor
from dualmode.formats.paddle import table, translations  # noqa: F401  (they fill the table)
from dualmode.formats.paddle.program import Operation
from dualmode.foundation.dtypes import DType, DTypeLike
from dualmode.foundation.nests import listed
from dualmode.nn.initializer import Initializer
from dualmode.nn.param_attr import AttrLike, create_parameter


def _run(
    kind: str, inputs: Mapping[str, Tensors | None], outputs: list[str], attrs: Mapping[str, object]
) -> list[Tensors | None]:
    """What the op gives in the `outputs` slots, by the translation that serves saved models."""
    names = {slot: [f"{slot}.{at}" for at in range(len(listed(given)))] for slot, given in inputs.items()}
    variables = {name: each for slot in inputs for name, each in zip(names[slot], listed(inputs[slot]), strict=True)}
    op = Operation(kind, names, {slot: [slot] for slot in outputs}, dict(attrs))
    if (translation := table.find(op)) is None:
        raise NotImplementedError(f"dualmode lacks Paddle's op {kind}. Write it with the public API.")
    if lacking := list(translation.lacks(op, set(outputs))):
        raise NotImplementedError(f"dualmode lacks Paddle's op {kind} with {', '.join(lacking)}.")
    returned = translation.call(op, variables, not attrs.get("is_test"), (2, 6), outputs)
    made = dict(zip(translation.outputs, returned if isinstance(returned, tuple) else (returned,), strict=False))
    return [made[slot] for slot in outputs]


def _legacy(kind: str, inputs: str, outputs: str, counts: int = 0) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        """Takes the operands, the length of each result that is a list, and then attributes' names and values."""
        slots = inputs.split()
        pairs = args[len(slots) + counts :]
        attrs = dict(zip(pairs[::2], pairs[1::2], strict=True))
        results = _run(kind, dict(zip(slots, args, strict=False)), outputs.split(), attrs)
        return tuple(results) if len(results) > 1 else results[0]

    call.__name__ = call.__qualname__ = kind
    return call


legacy_anchor_generator = _legacy("anchor_generator", "Input", "Anchors Variances")
legacy_argsort = _legacy("argsort", "X", "Out Indices")
legacy_box_coder = _legacy("box_coder", "PriorBox PriorBoxVar TargetBox", "OutputBox")
legacy_distribute_fpn_proposals = _legacy(
    "distribute_fpn_proposals", "FpnRois RoisNum", "MultiFpnRois RestoreIndex MultiLevelRoIsNum", counts=2
)
legacy_generate_proposals_v2 = _legacy(
    "generate_proposals_v2", "Scores BboxDeltas ImShape Anchors Variances", "RpnRois RpnRoiProbs RpnRoisNum"
)
legacy_matrix_nms = _legacy("matrix_nms", "BBoxes Scores", "Out Index RoisNum")
legacy_multiclass_nms3 = _legacy("multiclass_nms3", "BBoxes Scores RoisNum", "Out Index NmsRoisNum")


def argsort(x: Tensor, axis: int, descending: bool, stable: bool = False) -> tuple[Tensor, Tensor]:
    """The sorted values, and where each came from."""
    return legacy_argsort(x, "axis", axis, "descending", descending)


def multiclass_nms3(
    bboxes: Tensor,
    scores: Tensor,
    rois_num: Tensor | None,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
) -> tuple[Tensor, ...]:
    """Rows of class, score and box, the candidate that each came from, and each image's number of rows."""
    attrs = {
        "score_threshold": score_threshold,
        "nms_top_k": nms_top_k,
        "keep_top_k": keep_top_k,
        "nms_threshold": nms_threshold,
        "normalized": normalized,
        "nms_eta": nms_eta,
        "background_label": background_label,
    }
    return legacy_multiclass_nms3(bboxes, scores, rois_num, *(each for pair in attrs.items() for each in pair))


class LayerHelper:
    """Adds one of Paddle's ops by name. Any op that a saved model may hold will do."""

    def __init__(self, layer_type: str, **kwargs: Any) -> None:
        self.layer_type, self.kwargs = layer_type, kwargs

    def input_dtype(self, input_param_name: str = "input") -> DType:
        """The dtype of the keyword argument of this name."""
        return listed(self.kwargs[input_param_name])[0].dtype

    def create_parameter(
        self,
        attr: AttrLike,
        shape: Sequence[int],
        dtype: Any = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Tensor | None:
        """A parameter, or None if `attr` is False."""
        if attr is False:
            return None
        return create_parameter(shape, dtype, attr=attr, is_bias=is_bias, default_initializer=default_initializer)

    def create_variable_for_type_inference(self, dtype: DTypeLike, stop_gradient: bool = False) -> Tensor:
        """A tensor for `append_op` to fill."""
        made = T.zeros([0], dtype)
        made._ends_gradient = stop_gradient  # type: ignore[attr-defined]
        return made

    def append_op(
        self,
        type: str,
        inputs: Mapping[str, Tensors | None] | None = None,
        outputs: Mapping[str, Tensors | None] | None = None,
        attrs: Mapping[str, object] | None = None,
    ) -> None:
        """Run or record the op, and write its results to the tensors in `outputs`."""
        outputs = outputs or {}
        for targets, results in zip(outputs.values(), _run(type, inputs or {}, [*outputs], attrs or {}), strict=True):
            for target, result in zip(listed(targets), listed(results), strict=True):
                is_end = getattr(target, "_ends_gradient", False)
                aliasing.store(target, result.detach() if is_end else result, tracked=True)
