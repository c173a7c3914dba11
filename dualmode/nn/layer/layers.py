"""Layer, the base class of every model."""

from __future__ import annotations

import collections
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from dualmode.core import gradients, placing
from dualmode.core.annotations import TensorLike
from dualmode.core.context import state
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes, names, nests
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn.initializer import Constant
from dualmode.nn.layer import state as layer_state
from dualmode.nn.layer.hooks import Hook, HookRemoveHelper, add_hook, forward_with_hooks
from dualmode.nn.layer.members import Members
from dualmode.nn.layer.module_names import ModuleNames
from dualmode.nn.param_attr import AttrLike, Fill, create_state, new_parameter

__all__ = ["Layer"]


def _snake_case(name: str) -> str:
    return re.sub("([a-z])([A-Z])", r"\1_\2", re.sub("(.)([A-Z][a-z]+)", r"\1_\2", name)).lower()


class _Helper:
    """What model code asks of `Layer._helper`."""

    get_default_dtype = staticmethod(dtypes.get_default_dtype)


class Layer(ModuleNames):
    """Owns parameters, buffers and sublayers, which are registered by assigning them. Subclasses write `forward`.

    Args:
        name_scope: The stem of `full_name()`. By default, the class's name in snake case.
        dtype: The default for parameters that this layer creates.

    Examples:
        >>> import dualmode as paddle
        >>> class Residual(paddle.nn.Layer):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.inner = paddle.nn.Linear(4, 4)
        ...
        ...     def forward(self, x):
        ...         return x + self.inner(x)
        >>> net = Residual()
        >>> net(paddle.ones([2, 4])).shape
        [2, 4]
        >>> list(net.state_dict())
        ['inner.weight', 'inner.bias']
    """

    _helper = _Helper()
    #: False until the first call of a layer that has a `_build_once(*inputs)`, which makes parameters to fit them.
    _built = True

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if "_build_once" in vars(cls):
            cls._built = False

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike | None = None) -> None:
        Members.__init__(self)
        self.training = True
        self._full_name = names.generate(name_scope or _snake_case(type(self).__name__))
        self._dtype = dtypes.dtype_name(dtype)
        self._forward_pre_hooks: dict[int, Hook] = collections.OrderedDict()
        self._forward_post_hooks: dict[int, Hook] = collections.OrderedDict()
        self._state_dict_hooks: dict[int, Hook] = collections.OrderedDict()
        self._hook_options: list[dict[str, bool]] = []

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """What the layer computes. Call the layer itself and not this method, so that its hooks run.

        Args:
            *inputs: The arguments of the call.
            **kwargs: Its keyword arguments.

        Examples:
            >>> import dualmode as paddle
            >>> class Scale(paddle.nn.Layer):
            ...     def forward(self, x, by=2):
            ...         return x * by
            >>> Scale()(paddle.to_tensor([1, 2]), by=10).tolist()
            [10, 20]
        """
        raise NotImplementedError(f"{type(self).__name__} needs a forward method.")

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        caller, state.layer = state.layer, self
        try:
            if not self._built:
                self._build_once(*inputs, **kwargs)
                self._built = True
            if self._forward_pre_hooks or self._forward_post_hooks:
                return forward_with_hooks(self, inputs, kwargs)
            return (self.forward if state.convert is None else state.convert(self.forward))(*inputs, **kwargs)
        finally:
            state.layer = caller

    def full_name(self) -> str:
        """The numbered name, such as `linear_0`, that starts the names of this layer's parameters."""
        return self._full_name

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookRemoveHelper:
        """Call `hook(layer, inputs)` before `forward`. What it returns, unless None, replaces the inputs."""
        return add_hook(self, self._forward_pre_hooks, hook, prepend, with_kwargs=with_kwargs)

    def register_forward_post_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
    ) -> HookRemoveHelper:
        """Call `hook(layer, inputs, outputs)` after `forward`. What it returns, unless None, replaces the outputs."""
        return add_hook(self, self._forward_post_hooks, hook, prepend, with_kwargs=with_kwargs, always_call=always_call)

    register_forward_hook = register_forward_post_hook

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: AttrLike = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Fill | None = None,
        device: Any = None,
    ) -> Any:
        """A new parameter, or None if `attr` is False. Assign it to an attribute to register it.

        Args:
            shape: Its sizes, all known.
            attr: A `ParamAttr`, a name, an initializer or False.
            dtype: By default, the layer's.
            is_bias: With no initializer, a bias starts as zeros and a weight by `XavierUniform`.
            default_initializer: Used unless `attr` or `set_global_initializer` gives one.
            device: Where it goes.

        Examples:
            >>> import dualmode as paddle
            >>> layer = paddle.nn.Layer()
            >>> layer.shift = layer.create_parameter([2], is_bias=True)
            >>> [(name, each.tolist()) for name, each in layer.named_parameters()]
            [('shift', [0.0, 0.0])]
        """
        made = new_parameter(self._full_name, shape, dtype or self._dtype, attr, is_bias, default_initializer)
        placing.move_in_place([] if made is None else [made], device)
        return made

    def create_tensor(
        self, name: str | None = None, persistable: bool | None = None, dtype: DTypeLike | None = None
    ) -> Tensor:
        """An empty tensor named after this layer, to be the output of `assign`."""
        full_name = f"{self._full_name}.{name or names.generate('_generated_var')}"
        tensor = create_state(full_name, [0], dtype or self._dtype, Constant())
        tensor.persistable = bool(persistable)
        return tensor

    create_variable = create_tensor

    def apply(self, fn: Callable[[Layer], object]) -> Self:
        """Call `fn` on every layer, children first.

        Args:
            fn: Takes a layer. Its result is ignored.

        Returns:
            This layer.

        Examples:
            >>> import dualmode as paddle
            >>> net, seen = paddle.nn.Sequential(paddle.nn.ReLU(), paddle.nn.Tanh()), []
            >>> net = net.apply(lambda layer: seen.append(type(layer).__name__))
            >>> seen
            ['ReLU', 'Tanh', 'Sequential']
        """
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Put this layer and all below it in training mode, or take them out of it.

        Args:
            mode: The new value of each layer's `training`, which dropout and batch normalisation read.

        Returns:
            This layer.

        Examples:
            >>> import dualmode as paddle
            >>> net = paddle.nn.Sequential(paddle.nn.Dropout()).eval()
            >>> net[0].training, net.train()[0].training
            (False, True)
        """
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self) -> Self:
        """Put this layer and all below it in evaluation mode. Gradients are still recorded.

        Returns:
            This layer.

        Examples:
            >>> import dualmode as paddle
            >>> net = paddle.nn.Sequential(paddle.nn.Dropout(0.9)).eval()
            >>> net(paddle.ones([3])).tolist()
            [1.0, 1.0, 1.0]
        """
        for layer in self.sublayers(include_self=True):
            layer.training = False
        return self

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Reset the gradient of every parameter."""
        for parameter in self.parameters():
            gradients.clear_gradient(parameter, set_to_zero)

    def to(
        self,
        device: Any = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        """Move the parameters and buffers to `device`, and cast the floating ones, in place."""
        if dtype is None and (isinstance(device, dtypes.DType) or device in dtypes.BY_NAME):
            device, dtype = None, device
        placing.move_in_place([*self.parameters(), *self.buffers()], device)
        return self if dtype is None else self._cast(dtype, ())

    def astype(self, dtype: DTypeLike) -> Self:
        """Cast the floating parameters and buffers in place."""
        return self._cast(dtype, ())

    def float(self, excluded_layers: type[Layer] | Sequence[type[Layer]] | None = None) -> Self:
        """Cast to float32, except layers of the given classes."""
        return self._cast("float32", excluded_layers or ())

    def float16(self, excluded_layers: type[Layer] | Sequence[type[Layer]] | None = None) -> Self:
        """Cast to float16, except layers of the given classes: by default, `nn.BatchNorm`."""
        return self._cast("float16", excluded_layers)

    def bfloat16(self, excluded_layers: type[Layer] | Sequence[type[Layer]] | None = None) -> Self:
        """Cast to bfloat16, except layers of the given classes: by default, `nn.BatchNorm`."""
        return self._cast("bfloat16", excluded_layers)

    def _cast(self, dtype: DTypeLike, excluded: type[Layer] | Sequence[type[Layer]] | None) -> Self:
        from dualmode.nn import layer as built_in

        kept = tuple(nests.listed(built_in.BatchNorm if excluded is None else excluded))
        layer_state.cast([each for each in self.sublayers(include_self=True) if not isinstance(each, kept)], dtype)
        return self

    def state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> dict[str, Tensor]:
        """The live parameters and persistable buffers, by dotted path. Without `keep_vars` they come detached.

        Args:
            destination: A dict to add to, in place of a new one.
            include_sublayers: If false, only this layer's own tensors.
            structured_name_prefix: Goes before every key, as it is.
            use_hook: Run the hooks of `register_state_dict_hook`.
            keep_vars: Give the tensors themselves.

        Examples:
            >>> import dualmode as paddle
            >>> net = paddle.nn.Sequential(("head", paddle.nn.Linear(4, 2)))
            >>> {key: tensor.shape for key, tensor in net.state_dict().items()}
            {'head.weight': [4, 2], 'head.bias': [2]}
        """
        found = collections.OrderedDict() if destination is None else destination
        found = layer_state.collect(self, found, structured_name_prefix, include_sublayers, use_hook)
        if not keep_vars:
            found.update({key: tensor.detach() for key, tensor in found.items()})
        return found

    def to_static_state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
    ) -> dict[str, Tensor]:
        """Like `state_dict`, with the buffers that are not persistable too."""
        found = collections.OrderedDict() if destination is None else destination
        return layer_state.collect(self, found, structured_name_prefix, include_sublayers, use_hook, all_buffers=True)

    def register_state_dict_hook(self, hook: Hook) -> HookRemoveHelper:
        """Call `hook(state_dict)` on each state dict. What it returns, unless None, replaces it."""
        return add_hook(self, self._state_dict_hooks, hook)

    def set_state_dict(
        self, state_dict: Mapping[str, TensorLike], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copy values in. Returns the keys that were not loaded, with a warning for each, and those not used.

        Args:
            state_dict: Tensors or arrays by key, which are cast to fit. One of another shape is not loaded.
            use_structured_name: The keys are dotted paths. If false, they are the tensors' own names.

        Examples:
            >>> import dualmode as paddle
            >>> layer = paddle.nn.Linear(1, 2)
            >>> layer.set_state_dict({"weight": paddle.ones([1, 2]), "bias": paddle.ones([2]), "old": paddle.ones([1])})
            ([], ['old'])
            >>> layer.bias.tolist()
            [1.0, 1.0]
        """
        # Hooks may hand out copies, and loading into a copy would change nothing.
        has_hooks = any(layer._state_dict_hooks for layer in self.sublayers(include_self=True))
        targets = Layer.state_dict(self, use_hook=False) if has_hooks else self.state_dict()
        return layer_state.load(targets, state_dict, use_structured_name)

    set_dict = load_dict = set_state_dict

    def extra_repr(self) -> str:
        """What goes between the brackets when the layer is printed."""
        return ""

    def __repr__(self) -> str:
        children = [f"({name}): {child!r}" for name, child in self._sub_layers.items()]
        if not children:
            return f"{type(self).__name__}({self.extra_repr()})"
        lines = "\n".join(filter(None, [self.extra_repr(), *children]))
        return f"{type(self).__name__}(\n{textwrap.indent(lines, '  ')}\n)"
