"""Prior boxes, and boxes expressed relative to them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from dualmode.core.operands import dtype_of, operand
from dualmode.core.tensor import Tensor
from dualmode.foundation import nests
from dualmode.tensor import arange, concat, meshgrid, shape, stack, where, zeros_like
from dualmode.vision.annotations import Floats


def _centres_and_extents(boxes: Tensor, margin: int) -> tuple[Tensor, Tensor]:
    extents = boxes[..., 2:] - boxes[..., :2] + margin
    return boxes[..., :2] + extents / 2, extents


def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | Sequence[float] | None,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: str | None = None,
) -> Tensor:
    """Encode N boxes against M priors as [N, M, 4], or decode such offsets, with the priors shared along `axis`.

    `prior_box_var` scales the offsets: four numbers, four for each prior, or None.
    """
    if code_type not in ("encode_center_size", "decode_center_size"):
        raise ValueError(f"code_type must be 'encode_center_size' or 'decode_center_size', not {code_type!r}.")
    is_encoding, margin = code_type == "encode_center_size", int(not box_normalized)
    if prior_box.ndim != 2 or target_box.ndim != 3 - is_encoding or axis not in (0, 1):
        raise ValueError("Expected priors [M, 4], targets [N, 4] to encode or [N, M, 4] to decode, and axis 0 or 1.")
    axis = 0 if is_encoding else axis
    centres, extents = _centres_and_extents(prior_box.unsqueeze(axis), margin)
    spread = operand([1.0] if prior_box_var is None else prior_box_var, dtype_of(prior_box))
    spread = spread.unsqueeze(axis) if spread.ndim == 2 else spread
    if is_encoding:
        low, high = target_box.unsqueeze(1).split(2, -1)
        return (
            concat([((low + high) / 2 - centres) / extents, ((high - low + margin) / extents).abs().log()], -1) / spread
        )
    moves, growths = (target_box * spread).split(2, -1)
    centres, halves = centres + moves * extents, growths.exp() * extents / 2
    return concat([centres - halves, centres + halves - margin], -1)


def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Floats,
    max_sizes: Floats | None = None,
    aspect_ratios: Floats = (1.0,),
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """SSD's boxes around each cell of `input`, in fractions of `image`, and their variances: both [H, W, priors, 4]."""
    ratios = [1.0]
    for ratio in nests.listed(aspect_ratios):
        if all(abs(ratio - known) > 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    smalls, larges = nests.listed(min_sizes), [size for size in nests.listed(max_sizes) if size > 0]
    if larges and len(larges) != len(smalls):
        raise ValueError(f"Give one of max_sizes for each of the {len(smalls)} min_sizes, not {len(larges)}.")
    sizes = []
    for at, small in enumerate(smalls):
        group = [[small * math.sqrt(ratio), small / math.sqrt(ratio)] for ratio in ratios]
        if larges:
            group.insert(1 if min_max_aspect_ratios_order else len(group), [math.sqrt(small * larges[at])] * 2)
        sizes += group
    whole, counts = (shape(each)[2:].flip(0).astype(input.dtype) for each in (image, input))
    step = operand(list(steps), dtype_of(input)) if all(steps) else whole / counts
    cells = stack(meshgrid(arange(input.shape[2]), arange(input.shape[3]))[::-1], -1).astype(input.dtype)
    centres, halves = ((cells + offset) * step).unsqueeze(2), operand(sizes, dtype_of(input)) / 2
    boxes = concat([(centres - halves) / whole, (centres + halves) / whole], -1)
    return boxes.clip(0, 1) if clip else boxes, zeros_like(boxes) + operand(list(variance), dtype_of(input))


def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Tensor | None = None,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor, list[Tensor] | None]:
    """Share boxes out among the levels of a feature pyramid by size. A box of `refer_scale` goes to `refer_level`.

    Returns each level's boxes, the [N, 1] rows that restore their order, and each level's count for each image.
    """
    if min_level > max_level:
        raise ValueError(f"min_level ({min_level}) cannot be above max_level ({max_level}).")
    extents = fpn_rois[:, 2:] - fpn_rois[:, :2]
    areas = where((extents < 0).any(1), 0, (extents + int(pixel_offset)).prod(1))
    levels = ((areas.sqrt() / refer_scale + 1e-6).log2() + refer_level).floor().clip(min_level, max_level)
    masks = [levels == level for level in range(min_level, max_level + 1)]
    restore = levels.argsort(stable=True).argsort().astype("int32").unsqueeze(1)
    counts = None
    if rois_num is not None:
        rows, stops = arange(fpn_rois.shape[0]), rois_num.astype("int64").cumsum(0).unsqueeze(1)
        is_own = (rows < stops) & (rows >= stops - rois_num.astype("int64").unsqueeze(1))
        counts = [(is_own & mask).sum(1).astype("int32") for mask in masks]
    return [fpn_rois[mask] for mask in masks], restore, counts
