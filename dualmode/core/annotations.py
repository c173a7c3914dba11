"""Names for the types that recur in the signatures of the API. `foundation/annotations.py` has the plainer ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from dualmode.core.symbolic import Symbolic
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import Number

#: One tensor or several.
Tensors: TypeAlias = Tensor | Sequence[Tensor]
#: A tensor or a number. A number that is computed from an open size is symbolic.
TensorOrNumber: TypeAlias = Tensor | Symbolic | Number
#: What `to_tensor` takes.
TensorLike: TypeAlias = TensorOrNumber | complex | np.ndarray | np.generic | Sequence["TensorLike"]
#: A size or an axis, which may be known only when the code runs.
IntLike: TypeAlias = int | Symbolic | Tensor
#: Sizes or axes: a list of them, or a tensor that holds them all.
ShapeLike: TypeAlias = Sequence[IntLike] | Tensor | np.ndarray
#: One axis or several.
Axes: TypeAlias = IntLike | ShapeLike
