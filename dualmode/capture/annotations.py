"""Names for the types that recur in capturing and saving."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from dualmode.core.spec import InputSpec
from dualmode.core.symbolic import Symbolic
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import Nest, Number

#: A value for one argument of a model. Plain values are fixed in what is saved.
Example: TypeAlias = Nest[Tensor | np.ndarray | np.generic | Number | str | None]
#: One entry of an `input_spec`: declarations, examples, or a mix of them.
SpecLike: TypeAlias = Nest[InputSpec | Tensor | np.ndarray | np.generic | Number | str | None]
#: The positional and the keyword arguments of a call.
Arguments: TypeAlias = tuple[Sequence[object], Mapping[str, object]]
#: Chooses what runs in place of a function that captured code calls.
Converter: TypeAlias = Callable[[Callable[..., object]], Callable[..., object]]
#: An expression or a block, not yet evaluated.
Thunk: TypeAlias = Callable[[], object]
#: Whether a condition holds, which may be known only when the Program runs.
Truth: TypeAlias = bool | Symbolic
