"""Layers that hold other layers, or parameters."""

from __future__ import annotations

import collections
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self, overload

from dualmode.core.tensor import Parameter
from dualmode.nn.layer.layers import Layer
from dualmode.tensor.keywords import with_newer_keywords

__all__ = ["LayerDict", "LayerList", "ParameterDict", "ParameterList", "Sequential"]


class _LayerSequence(Layer):
    def _key(self, index: int | str) -> str:
        if isinstance(index, str):
            return index
        if not -len(self) <= index < len(self):
            raise IndexError(f"Index {index} is out of range for {len(self)} layers.")
        return list(self._sub_layers)[index]

    def _renumber(self, layers: Iterable[Layer]) -> None:
        layers = list(layers)
        self._sub_layers.clear()
        self.extend(layers)

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[Layer]:
        return iter(self._sub_layers.values())

    def __setitem__(self, index: int | str, layer: Layer) -> None:
        self.add_sublayer(self._key(index), layer)

    def append(self, sublayer: Layer) -> Self:
        number = len(self)
        while str(number) in self._sub_layers:
            number += 1
        self.add_sublayer(str(number), sublayer)
        return self

    def extend(self, sublayers: Iterable[Layer]) -> Self:
        for sublayer in list(sublayers):
            self.append(sublayer)
        return self

    def insert(self, index: int, sublayer: Layer) -> None:
        layers = list(self)
        layers.insert(index, sublayer)
        self._renumber(layers)


class Sequential(_LayerSequence):
    """Calls its layers in turn. Takes layers, `(name, layer)` pairs, or an ordered dict.

    Args:
        *layers: In the order of their calls. One without a name is named by its position.

    Examples:
        >>> import dualmode as paddle
        >>> net = paddle.nn.Sequential(paddle.nn.Linear(4, 8), paddle.nn.ReLU(), ("head", paddle.nn.Linear(8, 2)))
        >>> net(paddle.ones([5, 4])).shape
        [5, 2]
        >>> net["head"] is net[-1]
        True
    """

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], (dict, collections.OrderedDict)):
            layers = tuple(layers[0].items())
        for entry in layers:
            self.add_sublayer(*entry) if isinstance(entry, (list, tuple)) else self.append(entry)

    @overload
    def __getitem__(self, index: int | str) -> Layer: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | str | slice) -> Layer:
        return type(self)(*list(self)[index]) if isinstance(index, slice) else self._sub_layers[self._key(index)]

    def __delitem__(self, index: int | str) -> None:
        del self._sub_layers[self._key(index)]

    def forward(self, input: Any) -> Any:
        for layer in self._sub_layers.values():
            input = layer(input)
        return input


class LayerList(_LayerSequence):
    """A list whose layers are registered.

    Args:
        sublayers: The first layers. They are named by their positions.

    Examples:
        >>> import dualmode as paddle
        >>> layers = paddle.nn.LayerList([paddle.nn.ReLU()])
        >>> len(layers.append(paddle.nn.Linear(2, 3)))
        2
        >>> list(layers.state_dict())
        ['1.weight', '1.bias']
    """

    @with_newer_keywords
    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(() if sublayers is None else sublayers)

    @overload
    def __getitem__(self, index: int) -> Layer: ...
    @overload
    def __getitem__(self, index: slice) -> LayerList: ...
    def __getitem__(self, index: int | slice) -> Layer:
        return LayerList(list(self)[index]) if isinstance(index, slice) else self._sub_layers[self._key(index)]

    def __delitem__(self, index: int | slice) -> None:
        layers = list(self)
        del layers[index]
        self._renumber(layers)


class ParameterList(Layer):
    """A list whose parameters are registered."""

    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        for parameter in () if parameters is None else parameters:
            self.append(parameter)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._parameters.values())

    def __getitem__(self, index: int | slice) -> Any:
        return ParameterList(list(self)[index]) if isinstance(index, slice) else list(self)[index]

    def __setitem__(self, index: int, parameter: Parameter) -> None:
        self.add_parameter(list(self._parameters)[index], parameter)

    def append(self, parameter: Parameter) -> Self:
        self.add_parameter(str(len(self)), parameter)
        return self


class _MemberDict(Layer):
    _table: str
    _add: Any

    def __len__(self) -> int:
        return len(vars(self)[self._table])

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, key: str) -> bool:
        return key in self.keys()

    def __getitem__(self, key: str) -> Any:
        return vars(self)[self._table][key]

    def __setitem__(self, key: str, member: Layer | Parameter) -> None:
        self._add(key, member)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def keys(self) -> KeysView[str]:
        return vars(self)[self._table].keys()

    def values(self) -> ValuesView[Any]:
        return vars(self)[self._table].values()

    def items(self) -> ItemsView[str, Any]:
        return vars(self)[self._table].items()

    def pop(self, key: str) -> Any:
        return vars(self)[self._table].pop(key)

    def clear(self) -> None:
        vars(self)[self._table].clear()

    def update(self, members: Any) -> None:
        """Add the entries of a mapping, or `(key, member)` pairs."""
        for key, member in list(members.items() if hasattr(members, "items") else members):
            self[key] = member


class LayerDict(_MemberDict):
    """An ordered dict whose layers are registered."""

    _table, _add = "_sub_layers", Layer.add_sublayer

    @with_newer_keywords
    def __init__(self, sublayers: Mapping[str, Layer] | LayerDict | Iterable[tuple[str, Layer]] | None = None) -> None:
        super().__init__()
        self.update(() if sublayers is None else sublayers)


class ParameterDict(_MemberDict):
    """An ordered dict whose parameters are registered."""

    _table, _add = "_parameters", Layer.add_parameter

    def __init__(
        self, parameters: Mapping[str, Parameter] | ParameterDict | Iterable[tuple[str, Parameter]] | None = None
    ) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)
