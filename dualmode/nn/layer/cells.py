"""Recurrent cells, which take one step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dualmode.core.dispatch import apply_many
from dualmode.core.tensor import Tensor
from dualmode.foundation import dtypes, nests
from dualmode.foundation.annotations import Nest
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn.initializer import Constant, Uniform
from dualmode.nn.layer.layers import Layer
from dualmode.nn.param_attr import AttrLike, Untrained
from dualmode.ops import recurrence
from dualmode.tensor.creation import full

__all__ = ["GRUCell", "LSTMCell", "RNNCellBase", "SimpleRNNCell"]

WEIGHT_NAMES = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class RNNCellBase(Layer):
    """A cell's `forward(inputs, states)` returns `(outputs, new states)`. A subclass may define `state_shape`."""

    def get_initial_states(
        self,
        batch_ref: Nest[Tensor],
        shape: Nest[int] | None = None,
        dtype: Nest[DTypeLike] | None = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """States full of `init_value`, nested like `shape`, with the batch size of `batch_ref`."""
        batch = nests.leaves(batch_ref)[0].shape[batch_dim_idx]
        if dtype is None:
            try:
                dtype = self.state_dtype
            except NotImplementedError:
                dtype = self._dtype
        several = iter(nests.leaves(dtype)) if len(nests.leaves(dtype)) > 1 else None

        def build(part: Any) -> Any:
            if isinstance(part, dict):
                return {key: build(each) for key, each in part.items()}
            if any(isinstance(each, (list, tuple, dict)) for each in part):
                return type(part)(map(build, part))
            sizes = part[1:] if len(part) and part[0] == -1 else part
            return full([batch, *sizes], init_value, next(several) if several else nests.leaves(dtype)[0])

        return build(self.state_shape if shape is None else shape)

    @property
    def state_shape(self) -> Any:
        """The shape of each state, without the batch axis."""
        raise NotImplementedError(f"Define state_shape in {type(self).__name__}, or pass the first states.")

    @property
    def state_dtype(self) -> Any:
        """The dtype of the states, if it is not the layer's own."""
        raise NotImplementedError(f"{type(self).__name__} does not define state_dtype.")


class KernelCell(RNNCellBase):
    """A cell that `ops.recurrence` knows, so that a whole sequence of it is one op."""

    _kind: str

    def __init__(
        self, input_size: int, hidden_size: int, gates: int, attrs: Sequence[AttrLike], proj_size: int = 0
    ) -> None:
        super().__init__()
        if hidden_size <= 0:
            raise ValueError(f"hidden_size must be positive, not {hidden_size}.")
        if not 0 <= proj_size < hidden_size:
            raise ValueError(f"proj_size must be 0 or a size below hidden_size ({hidden_size}), not {proj_size}.")
        self.input_size, self.hidden_size, self.proj_size = input_size, hidden_size, proj_size
        rows, spread = gates * hidden_size, Uniform(-(hidden_size**-0.5), hidden_size**-0.5)
        shapes = [rows, input_size], [rows, proj_size or hidden_size], [rows], [rows]
        members = list(zip(WEIGHT_NAMES, shapes, attrs, strict=True))
        if proj_size:
            members.append(("weight_ho", [hidden_size, proj_size], attrs[1]))
        for name, shape, attr in members:
            is_bias = len(shape) == 1
            if attr is False:  # Paddle's checkpoints hold a frozen stand-in
                attr = Untrained(initializer=Constant(0.0 if is_bias else 1.0))
            self.add_parameter(name, self.create_parameter(shape, attr, None, is_bias, spread))
        self._weight_names = [name for name, _, _ in members]

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,)

    def _weights(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._weight_names]

    def _states_from(self, states: Nest[Tensor] | None, inputs: Tensor, batch_axis: int = 0) -> list[Tensor]:
        if states is None:
            dtype = inputs.dtype if dtypes.is_floating(dtypes.numpy_dtype(inputs.dtype)) else None
            states = self.get_initial_states(inputs, dtype=dtype, batch_dim_idx=batch_axis)
        flat, is_lstm = nests.leaves(states), self._kind == "lstm"
        if len(flat) != 1 + is_lstm:
            raise ValueError(
                f"The states of {type(self).__name__} must be {'a pair (h, c)' if is_lstm else 'one tensor'}."
            )
        return flat

    def forward(self, inputs: Tensor, states: Nest[Tensor] | None = None) -> tuple[Tensor, Any]:
        operands = *self._states_from(states, inputs), *self._weights()
        new = apply_many(recurrence.recurrent_step, inputs, *operands, cell=self._kind)
        return new[0], as_states(new)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}" + (", activation=relu" if self._kind == "relu" else "")


def as_states(flat: Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
    return flat[0] if len(flat) == 1 else tuple(flat)


class SimpleRNNCell(KernelCell):
    """`h = activation(W_ih x + b_ih + W_hh h + b_hh)`, with "tanh" or "relu"."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        if activation not in ("tanh", "relu"):
            raise ValueError(f"activation must be 'tanh' or 'relu', not {activation!r}.")
        super().__init__(input_size, hidden_size, 1, (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr))
        self.activation = self._kind = activation


class LSTMCell(KernelCell):
    """The states are `(h, c)`. The gates lie in the order input, forget, cell, output. `proj_size` narrows `h`."""

    _kind = "lstm"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, 4, attrs, proj_size)

    @property
    def state_shape(self) -> Any:
        return (self.proj_size or self.hidden_size,), (self.hidden_size,)


class GRUCell(KernelCell):
    """The gates lie in the order reset, update, candidate. The reset gate applies after the product with `W_hh`."""

    _kind = "gru"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, 3, (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr))
