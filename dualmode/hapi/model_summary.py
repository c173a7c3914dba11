"""Tables of the layers that one forward pass calls."""

from __future__ import annotations

import collections
import contextlib
import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from dualmode import nn
from dualmode.core.context import using
from dualmode.core.operands import dtype_of
from dualmode.core.spec import InputSpec
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import Nest
from dualmode.foundation.dtypes import DTypeLike
from dualmode.foundation.nests import listed
from dualmode.hapi.static_flops import Table
from dualmode.tensor import zeros

__all__ = ["flops", "summary"]

#: A shape, in which None is an open size, or an InputSpec, or a list of them for several inputs.
InputSizes: TypeAlias = Nest[InputSpec | int | None]
Observer = Callable[[nn.Layer, Any, Any], None]


def _examples(sizes: Any, dtypes: Any) -> Nest[Tensor]:
    """Tensors nested like `sizes`, with 1 for each open size."""
    if isinstance(sizes, InputSpec):
        return _examples(sizes.shape, dtypes or sizes.dtype)
    if all(size is None or isinstance(size, numbers.Integral) for size in listed(sizes)):
        shape = [1 if size is None or size == -1 else size for size in listed(sizes)]
        return zeros(shape, next(iter(listed(dtypes)), None))
    each_dtype = dtypes if isinstance(dtypes, (list, tuple)) else [dtypes]
    each_dtype = list(each_dtype) * len(sizes) if len(each_dtype) == 1 else each_dtype
    if len(each_dtype) != len(sizes):
        raise ValueError(f"There are {len(sizes)} inputs, but {len(each_dtype)} dtypes.")
    return [_examples(each, dtype) for each, dtype in zip(sizes, each_dtype, strict=True)]


def _observe(net: nn.Layer, inputs: Sequence[object], layers: Iterable[nn.Layer], observer: Observer) -> None:
    """One pass in evaluation mode, which leaves the model as it was."""
    with contextlib.ExitStack() as undo, using(grad_enabled=False):
        for layer in net.sublayers(include_self=True):
            undo.callback(setattr, layer, "training", layer.training)
        for layer in layers:
            undo.callback(layer.register_forward_post_hook(observer).remove)
        net.eval()
        net(*inputs)


def _tensors(nest: object) -> Iterator[Tensor]:
    if isinstance(nest, Tensor):
        yield nest
    elif isinstance(nest, (list, tuple, Mapping)):
        for each in nest.values() if isinstance(nest, Mapping) else nest:
            yield from _tensors(each)


def _shapes(nest: object) -> list[int] | list[list[int]]:
    return nest.shape if isinstance(nest, Tensor) else [each.shape for each in _tensors(nest)]


def _count(tensors: Iterable[Tensor]) -> int:
    return sum(math.prod(each.shape) for each in tensors)


def _megabytes(nest: object) -> float:
    return sum(_count([each]) * dtype_of(each).itemsize for each in _tensors(nest)) / 2**20


def _print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    table = Table(header)
    for row in rows:
        table.add_row(row)
    table.print_table()


def summary(
    net: nn.Layer,
    input_size: InputSizes | None = None,
    dtypes: DTypeLike | Sequence[DTypeLike] | None = None,
    input: Nest[Tensor] | None = None,
) -> dict[str, int]:
    """Print each layer's shapes and parameters, and return `total_params` and `trainable_params`.

    Give `input`, or `input_size`: a shape or an InputSpec, or a list of them for several inputs.
    """
    if input is None and input_size is None:
        raise ValueError("summary needs `input_size` or `input`.")
    inputs = listed(_examples(input_size, dtypes) if input is None else input)
    if isinstance(input, (list, tuple)) and len(inspect.signature(net.forward).parameters) == 1 < len(input):
        inputs = inputs if inspect.getfullargspec(net.forward).varargs else [input]
    rows, sizes, seen = [], [], collections.Counter[str]()

    def note(layer: nn.Layer, given: Sequence[Tensor], result: object) -> None:
        seen[kind := type(layer).__name__] += 1
        rows.append((f"{kind}-{seen[kind]}", _shapes(given), _shapes(result), f"{_count(layer.parameters(False)):,}"))
        sizes.append(_megabytes(result))

    shown = [each for each in net.sublayers() if not isinstance(each, (nn.Sequential, nn.LayerList))]
    _observe(net, inputs, shown or [net], note)
    total, trainable = _count(net.parameters()), _count(each for each in net.parameters() if not each.stop_gradient)
    _print_table(("Layer (type)", "Input Shape", "Output Shape", "Param #"), rows)
    print(f"Total params: {total:,}\nTrainable params: {trainable:,}\nNon-trainable params: {total - trainable:,}")
    parts = {
        "Input": _megabytes(inputs),
        "Forward/backward pass": 2 * sum(sizes),
        "Params": _megabytes(net.parameters()),
    }
    for name, size in parts.items():
        print(f"{name} size (MB): {size:.2f}")
    print(f"Estimated Total Size (MB): {sum(parts.values()):.2f}")
    return {"total_params": total, "trainable_params": trainable}


def _convolution(layer: nn.Layer, x: Tensor, y: Tensor) -> int:
    window = math.prod(layer.weight.shape[2:])
    return _count([y]) * (layer._in_channels // layer._groups * window + (layer.bias is not None))


def _adaptive_pool(layer: nn.Layer, x: Tensor, y: Tensor) -> int:
    return _count([y]) * (math.prod(before // after for before, after in zip(x.shape, y.shape, strict=True)) + 1)


FLOP_RULES: dict[tuple[type, ...], Callable[[nn.Layer, Tensor, Tensor], int]] = {
    (nn.Conv1D, nn.Conv2D, nn.Conv3D, nn.Conv1DTranspose, nn.Conv2DTranspose, nn.Conv3DTranspose): _convolution,
    (nn.Linear,): lambda layer, x, y: layer.weight.shape[0] * _count([y]),
    (nn.BatchNorm, nn.BatchNorm1D, nn.BatchNorm2D, nn.BatchNorm3D, nn.SyncBatchNorm): lambda _, x, y: 2 * _count([x]),
    (nn.LeakyReLU, nn.AvgPool1D, nn.AvgPool2D, nn.AvgPool3D): lambda _, x, y: _count([y]),
    (nn.AdaptiveAvgPool1D, nn.AdaptiveAvgPool2D, nn.AdaptiveAvgPool3D): _adaptive_pool,
}


def flops(
    net: nn.Layer, input_size: InputSizes, custom_ops: Mapping[type, Observer] | None = None, print_detail: bool = False
) -> int:
    """The multiply-adds of one pass through convolutions, linear layers, batch norms and average pools.

    `custom_ops` maps other classes to functions of `(layer, inputs, output)` that add to `layer.total_ops`.
    """
    if not isinstance(net, nn.Layer):
        raise TypeError(f"flops takes a Layer, not a {type(net).__name__}.")
    custom, rows = custom_ops or {}, []

    def note(layer: nn.Layer, given: Sequence[Tensor], result: Any) -> None:
        if type(layer) in custom:
            vars(layer)["total_ops"] = 0
            custom[type(layer)](layer, given, result)
            count = int(layer.total_ops)
            del layer.total_ops
        else:
            count = sum(rule(layer, given[0], result) for kinds, rule in FLOP_RULES.items() if isinstance(layer, kinds))
        rows.append((layer.full_name(), _shapes(given), _shapes(result), _count(layer.parameters()), count))

    leaves = [each for each in net.sublayers(include_self=True) if not each.sublayers() or type(each) in custom]
    _observe(net, listed(_examples(input_size, None)), leaves, note)
    if print_detail:
        _print_table(("Layer Name", "Input Shape", "Output Shape", "Params", "Flops"), rows)
    total = sum(row[-1] for row in rows)
    print(f"Total Flops: {total}     Total Params: {_count(net.parameters())}")
    return total
