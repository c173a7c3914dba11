"""The tree of parameters, buffers and sublayers that a Layer owns: registering them and walking them."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from dualmode.core.context import state
from dualmode.core.tensor import Parameter, Tensor
from dualmode.tensor.keywords import with_newer_keywords

if TYPE_CHECKING:
    from dualmode.nn.layer.layers import Layer

_Added = TypeVar("_Added", bound="Layer | None")
_MEMBER_TABLES = ("_parameters", "_sub_layers", "_buffers")


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Members:
    """The part of Layer that keeps its members."""

    _parameters: collections.OrderedDict[str, Parameter | None]
    _sub_layers: collections.OrderedDict[str, Any]
    _buffers: collections.OrderedDict[str, Tensor | None]
    #: Methods that a member of the same name hides.
    _replaceable: frozenset[str] = frozenset()

    def __init__(self) -> None:
        vars(self).update({table: collections.OrderedDict() for table in _MEMBER_TABLES})
        self._non_persistable_buffer_names_set: set[str] = set()
        #: Attributes that are computed from the layer whenever they are read, such as a normalised weight.
        self._derived: dict[str, Callable[[Any], Tensor]] = {}

    def add_parameter(self, name: str, parameter: Parameter | None) -> Any:
        """Register a parameter under `name`, and return it."""
        self._register("_parameters", name, parameter, Parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: _Added) -> _Added:
        """Register a sublayer under `name`, and return it.

        Args:
            name: Its attribute, and its part of the keys of `state_dict`. A member of that name is replaced.
            sublayer: A layer, or None.

        Examples:
            >>> import dualmode as paddle
            >>> net = paddle.nn.Layer()
            >>> added = [net.add_sublayer(f"block{at}", paddle.nn.Linear(2, 2, bias_attr=False)) for at in range(2)]
            >>> list(net.state_dict())
            ['block0.weight', 'block1.weight']
        """
        self._register("_sub_layers", name, sublayer, Members)
        return sublayer

    @with_newer_keywords
    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Keep a tensor that is not trained. A persistable one is part of `state_dict`.

        Args:
            name: Its attribute.
            tensor: Its value, or None.
            persistable: Whether it is saved and loaded with the parameters.

        Examples:
            >>> import dualmode as paddle
            >>> layer = paddle.nn.Layer()
            >>> layer.register_buffer("steps", paddle.zeros([1]))
            >>> layer.register_buffer("mask", paddle.ones([2]), persistable=False)
            >>> layer.mask.tolist(), list(layer.state_dict())
            ([1.0, 1.0], ['steps'])
        """
        if isinstance(tensor, Tensor) and persistable:
            tensor = state.mode.as_state(tensor)
        self._register("_buffers", name, tensor, Tensor)
        hidden = self._non_persistable_buffer_names_set
        hidden.discard(name) if persistable else hidden.add(name)

    def _register(self, table: str, name: str, member: object, kind: type) -> None:
        own = vars(self)
        if table not in own:
            raise ValueError(f"Call super().__init__() in {type(self).__name__} before giving it members.")
        if member is not None and not isinstance(member, kind):
            expected = "Layer" if kind is Members else kind.__name__
            raise TypeError(f"{name!r} must be a {expected} or None, not a {type(member).__name__}.")
        for other in (own, *(own[each] for each in _MEMBER_TABLES if each != table)):
            other.pop(name, None)
        own[table][name] = member
        if name in self._replaceable:
            own[name] = member

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__
        for table in _MEMBER_TABLES:
            if table in own and name in own[table]:
                return own[table][name]
        if name in own.get("_derived", ()):
            return own["_derived"][name](self)
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: object) -> None:
        own = vars(self)
        if name in own.get("_derived", ()):
            raise AttributeError(f"{name!r} is computed from other parameters of the layer. Assign to those instead.")
        if isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
        elif isinstance(value, Parameter) or name in own.get("_parameters", ()):
            self._register("_parameters", name, value, Parameter)
        elif isinstance(value, Members) or name in own.get("_sub_layers", ()):
            self._register("_sub_layers", name, value, Members)
        elif isinstance(value, Tensor) and "_buffers" in own:
            if not state.mode.assign_attribute(self._buffers.get(name, own.get(name)), value):
                if name not in self._buffers:
                    self._non_persistable_buffer_names_set.add(name)
                self._register("_buffers", name, value, Tensor)
        elif name in own.get("_buffers", ()) and (value is None or name not in self._non_persistable_buffer_names_set):
            self._register("_buffers", name, value, Tensor)
        else:
            own.get("_buffers", {}).pop(name, None)
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        for table in _MEMBER_TABLES:
            if name in vars(self)[table]:
                del vars(self)[table][name]
                vars(self).pop(name, None)
                return
        object.__delattr__(self, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for table in _MEMBER_TABLES for name in vars(self)[table])]

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        """The direct sublayers with their names, each once."""
        seen = set()
        for name, child in self._sub_layers.items():
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                yield name, child

    def children(self) -> Iterator[Layer]:
        return (child for _, child in self.named_children())

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Members] | None = None,
        remove_duplicate: bool = True,
        *,
        include_sublayers: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        """Every layer below this one, depth first, with its dotted path. Without `include_sublayers`, none."""
        seen = set() if layers_set is None else layers_set
        if include_self:
            if self in seen:
                return
            if remove_duplicate:
                seen.add(self)
            yield prefix, self
        for name, child in self._sub_layers.items():
            if child is not None and include_sublayers:
                yield from child.named_sublayers(_join(prefix, name), True, seen, remove_duplicate)

    def sublayers(self, include_self: bool = False, *, include_sublayers: bool = True) -> list[Any]:
        """Every layer below this one. Without `include_sublayers`, only its children."""
        if not include_sublayers:
            return [self] * include_self + list(self.children())
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def _named_members(self, table: str, prefix: str, is_deep: bool, is_unique: bool) -> Iterator[tuple[str, Any]]:
        seen = set()
        for path, layer in (
            self.named_sublayers(prefix, True, remove_duplicate=is_unique) if is_deep else [(prefix, self)]
        ):
            for name, member in vars(layer)[table].items():
                if member is not None and not (is_unique and id(member) in seen):
                    seen.add(id(member))
                    yield _join(path, name), member

    @with_newer_keywords
    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters with their dotted paths. A shared one comes once."""
        return self._named_members("_parameters", prefix, include_sublayers, remove_duplicate)

    @with_newer_keywords
    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """The parameters, this layer's own first. A shared one comes once, and those that are not trained come too.

        Args:
            include_sublayers: If false, only this layer's own.

        Examples:
            >>> import dualmode as paddle
            >>> net = paddle.nn.Sequential(paddle.nn.Linear(4, 3), paddle.nn.Linear(3, 1))
            >>> [each.shape for each in net.parameters()]
            [[4, 3], [3], [3, 1], [1]]
        """
        return [parameter for _, parameter in self.named_parameters(include_sublayers=include_sublayers)]

    @with_newer_keywords
    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers with their dotted paths."""
        return self._named_members("_buffers", prefix, include_sublayers, remove_duplicate)

    @with_newer_keywords
    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        return [buffer for _, buffer in self.named_buffers(include_sublayers=include_sublayers)]

    def _member_at(self, path: str, kind: type, described: str) -> Any:
        member = functools.reduce(getattr, path.split("."), self) if path else self
        if not isinstance(member, kind):
            raise AttributeError(f"{path!r} is a {type(member).__name__}, not a {described}.")
        return member

    def get_sublayer(self, target: str) -> Layer:
        """The layer at a dotted path."""
        return self._member_at(target, Members, "layer")

    def set_sublayer(self, target: str, layer: Layer, strict: bool = False) -> None:
        """Put a layer at a dotted path. If `strict`, one must be there already."""
        if not target:
            raise ValueError("target must be the dotted path of a sublayer, not an empty string.")
        if strict:
            self.get_sublayer(target)
        parent, _, name = target.rpartition(".")
        self.get_sublayer(parent).add_sublayer(name, layer)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path."""
        return self._member_at(target, Parameter, "parameter")

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        return self._member_at(target, Tensor, "buffer")
