"""The members that a variable had in Paddle 1.x."""

from __future__ import annotations

from dualmode.core.tensor import Parameter, Tensor
from dualmode.tensor import conversion, differentiation  # noqa: F401  (they bind the methods renamed below)
from dualmode.tensor.binding import METHODS, bind


def _set_stop_gradient(x: Tensor, stop: bool) -> None:
    x.stop_gradient = stop


def _trainable(x: Tensor) -> bool:
    if not vars(x).get("_has_trainable"):  # programs tell parameters from other tensors by this attribute
        raise AttributeError("Only a parameter has `trainable`. Read stop_gradient.")
    return not x.stop_gradient


def _set_trainable(x: Tensor, trainable: bool) -> None:
    x.stop_gradient, vars(x)["_has_trainable"] = not trainable, True


bind("value", lambda x: x)
bind("trainable", property(_trainable, _set_trainable))
bind("grad_name", property(lambda x: f"{x.name}@GRAD"))
bind("is_parameter", property(lambda x: isinstance(x, Parameter)))
bind("to_string", lambda x, throw_on_error=True, with_details=False: str(x))
bind("_ivar", property(lambda x: x))
bind("_stop_gradient", property(lambda x: x.stop_gradient, _set_stop_gradient))
for _name in ("backward", "clear_gradient", "gradient", "numpy"):
    bind(f"_{_name}", METHODS[_name])
