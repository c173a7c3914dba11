"""Uses of ops for which a file alone shows that Paddle's kernel errs, so that dualmode will answer differently."""

from __future__ import annotations

from collections.abc import Sequence

from dualmode.formats.paddle.program import PIR, Declared, Operation, PaddleProgram


def _has_empty_window(op: Operation, before: Declared, after: Declared) -> bool:
    attrs, rank = op.attrs, len(before.shape) - 2
    if attrs.get("adaptive") or attrs.get("global_pooling") or attrs.get("padding_algorithm", "EXPLICIT") != "EXPLICIT":
        return False
    first = 1 if attrs.get("data_format", "NCHW").endswith("C") else 2
    paddings = attrs["paddings"] if len(attrs["paddings"]) == rank else attrs["paddings"][::2]
    axes = zip(before.shape[first:], after.shape[first:], attrs["strides"], paddings, strict=False)
    return any(0 < size <= (count - 1) * stride - padding for size, count, stride, padding in axes)


def _grid_sizes(op: Operation, after: Declared, program: PaddleProgram) -> Sequence[int]:
    """3.x leaves them open in the declaration, and makes them with an op."""
    for other in program.main.walk():
        if other.type == PIR + "full_int_array" and other.writes() == op.inputs.get(1):
            return list(other.attrs["value"][2:])
    return after.shape[1:-1]


def _accident(op: Operation, program: PaddleProgram) -> str | None:
    kind, attrs = op.type.removeprefix(PIR).removesuffix("_"), op.attrs
    sources, results = op.inputs.get(0 if op.is_pir else "X") or op.reads(), op.writes()
    if not (sources and results and {sources[0], results[-1]} <= program.declared.keys()):
        return None
    before, after = program.declared[sources[0]], program.declared[results[-1]]
    is_narrowing = after.dtype == "float16" and before.dtype in ("float32", "float64")
    if kind == "cast" and is_narrowing and (2, 6) <= program.release <= (3, 1):
        return "a cast to float16 rounds, where Paddle on the CPU cuts digits off"
    is_reduction = kind.startswith(("reduce_", "frobenius_norm")) and program.release < (2, 0)
    names_both_axes = is_reduction and len(before.shape) == len(attrs.get("dim", ())) == 2
    if names_both_axes and not attrs.get("reduce_all"):
        return f"{kind} covers both axes of its matrix, where Paddle leaves elements out"
    if kind == "affine_grid" and attrs.get("align_corners", True) and 1 in _grid_sizes(op, after, program):
        return "an affine_grid of size 1 has numbers, where Paddle gives NaN"
    if kind == "fusion_gru" and attrs.get("origin_mode") and not attrs.get("use_mkldnn"):
        return "fusion_gru follows origin_mode, which Paddle's plain kernel ignores"
    if kind == "dequantize_linear" and op.is_pir and program.release == (3, 3):
        return "dequantize_linear restores its input, where Paddle quantises it again"
    is_mean = kind in ("pool2d", "pool3d") and attrs["pooling_type"] == "avg" and attrs.get("exclusive", True)
    if is_mean and _has_empty_window(op, before, after):
        return "a pooling window that lies wholly in the padding gives 0, where Paddle gives NaN"
    return None


def found_in(program: PaddleProgram) -> list[str]:
    return sorted({accident for op in program.main.walk() if (accident := _accident(op, program))})
