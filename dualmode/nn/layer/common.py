"""Linear, Embedding, Dropout and other everyday layers."""

from __future__ import annotations

import numbers
from typing import Any, TypeVar

from dualmode.core.annotations import Axes, ShapeLike
from dualmode.core.context import state, using
from dualmode.core.placing import move_in_place
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import PlaceLike
from dualmode.foundation.dtypes import DTypeLike
from dualmode.nn import functional as F
from dualmode.nn.initializer import Assign
from dualmode.nn.layer.layers import Layer
from dualmode.nn.layer.settings import ShowsSettings
from dualmode.nn.param_attr import AttrLike, ParamAttr

__all__ = [
    "AlphaDropout",
    "Bilinear",
    "CosineSimilarity",
    "Dropout",
    "Dropout2D",
    "Dropout3D",
    "Embedding",
    "FeatureAlphaDropout",
    "Flatten",
    "Identity",
    "Linear",
    "PairwiseDistance",
    "Unflatten",
]

_Input = TypeVar("_Input")


class Linear(Layer):
    """`x @ weight + bias` on the last axis. The weight is [in, out].

    Args:
        in_features: The size of the input's last axis.
        out_features: The size of the output's.
        weight_attr: A `ParamAttr`, a name or an initializer. The default is `XavierUniform`.
        bias_attr: Likewise, or False for no bias. The default is zeros.

    Examples:
        >>> import dualmode as paddle
        >>> layer = paddle.nn.Linear(3, 2, weight_attr=paddle.nn.initializer.Constant(2.0))
        >>> layer.weight.shape
        [3, 2]
        >>> layer(paddle.to_tensor([[1.0, 2.0, 3.0]])).tolist()
        [[12.0, 12.0]]
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._weight_attr, self._bias_attr, self.name = weight_attr, bias_attr, name
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"in_features={self.weight.shape[0]}, out_features={self.weight.shape[1]}, dtype={self._dtype}"


class Identity(Layer):
    """Returns its input. It takes any arguments, so that it can stand in for another layer.

    Args:
        *args: Ignored.
        **kwargs: Ignored.

    Examples:
        >>> import dualmode as paddle
        >>> x = paddle.ones([2])
        >>> paddle.nn.Identity(64, epsilon=0.1)(x) is x
        True
    """

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def forward(self, input: _Input) -> _Input:
        return input


class Bilinear(ShowsSettings):
    """`functional.bilinear` with a weight of shape [out, in1, in2]."""

    _shown = ("_in1_features", "_in2_features", "_out_features", "_dtype")

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._in1_features, self._in2_features, self._out_features = in1_features, in2_features, out_features
        self.weight = self.create_parameter([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.bilinear(x1, x2, self.weight, self.bias)


class Embedding(Layer):
    """A table of vectors, looked up by id. `padding_idx` always gives zeros.

    Args:
        num_embeddings: The number of ids.
        embedding_dim: The size of each vector.
        padding_idx: An id whose row gets no gradient. A negative one counts from the end.
        max_norm: Rows that are looked up are first shortened to this norm, in place.
        norm_type: The order of that norm.
        scale_grad_by_freq: Divide each row's gradient by how often its id is in the batch.
        sparse: The gradient holds only the rows that were looked up.
        dtype: That of the table.
        weight_attr: A `ParamAttr`, a name or an initializer for the table.

    Examples:
        >>> import dualmode as paddle
        >>> table = paddle.nn.Embedding(10, 2, padding_idx=0, weight_attr=paddle.nn.initializer.Constant(1.0))
        >>> table(paddle.to_tensor([7, 0])).tolist()
        [[1.0, 1.0], [0.0, 0.0]]
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: Any = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype if _weight is None else _weight.dtype)
        if num_embeddings <= 0 or embedding_dim <= 0:
            raise ValueError(f"An Embedding needs positive sizes, not {num_embeddings} and {embedding_dim}.")
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise ValueError(f"padding_idx must be in [-{num_embeddings}, {num_embeddings}), not {padding_idx}.")
        if type(max_norm) is bool:  # Paddle 2 has `sparse` and `weight_attr` in these positions
            max_norm, sparse = None, max_norm or sparse
            if not isinstance(norm_type, numbers.Real):
                norm_type, weight_attr = 2.0, norm_type
        self._num_embeddings, self._embedding_dim = num_embeddings, embedding_dim
        self._padding_idx, self._sparse, self._scale_grad_by_freq = padding_idx, sparse, scale_grad_by_freq
        self._max_norm, self._norm_type = max_norm, norm_type
        self._size, self._weight_attr, self._name = [num_embeddings, embedding_dim], weight_attr, name
        self.weight = self.create_parameter(
            self._size, weight_attr if _weight is None else ParamAttr(None, Assign(_weight))
        )
        if _freeze:
            self.weight.trainable = False
        if padding_idx is not None:
            with state.mode.setup(), using(grad_enabled=False):
                self.weight[padding_idx] = 0.0
        move_in_place([self.weight], device)

    def forward(self, x: Tensor) -> Tensor:
        return F.embedding(
            x, self.weight, self._padding_idx, self._max_norm, self._norm_type, self._sparse, self._scale_grad_by_freq
        )

    def extra_repr(self) -> str:
        padding = "" if self._padding_idx is None else f", padding_idx={self._padding_idx}"
        return f"{self._num_embeddings}, {self._embedding_dim}{padding}, sparse={self._sparse}"


class Dropout(ShowsSettings):
    """Zeroes elements at random while training.

    Args:
        p: The chance that an element is zeroed.
        inplace: Overwrite the input.
        axis: The axes along which the mask varies. By default, all.
        mode: When to rescale, as in `functional.dropout`.

    Examples:
        >>> import dualmode as paddle
        >>> layer, x = paddle.nn.Dropout(0.5), paddle.ones([1000])
        >>> layer(x).unique().tolist()
        [0.0, 2.0]
        >>> layer.eval()(x).unique().tolist()
        [1.0]
    """

    _shown = ("p", "axis", "mode", "inplace")

    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: Axes | None = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.p, self.inplace, self.axis, self.mode, self.name = p, inplace, axis, mode, name

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.axis, self.training, self.inplace, self.mode)


class Dropout2D(ShowsSettings):
    """Zeroes whole channels of images at random while training."""

    _shown = ("p", "data_format")

    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        self.p, self.data_format, self.name = p, data_format, name

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout2d(input, self.p, self.training, self.data_format)


class Dropout3D(ShowsSettings):
    """Zeroes whole channels of volumes at random while training."""

    _shown = ("p", "data_format")

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__()
        self.p, self.data_format, self.name = p, data_format, name

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout3d(input, self.p, self.training, self.data_format)


class _AlphaDropoutBase(ShowsSettings):
    _shown = ("p",)

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self.p, self.name = p, name


class AlphaDropout(_AlphaDropoutBase):
    """`functional.alpha_dropout` as a layer."""

    def forward(self, input: Tensor) -> Tensor:
        return F.alpha_dropout(input, self.p, self.training)


class FeatureAlphaDropout(_AlphaDropoutBase):
    """`functional.feature_alpha_dropout` as a layer."""

    def forward(self, input: Tensor) -> Tensor:
        return F.feature_alpha_dropout(input, self.p, self.training)


class CosineSimilarity(ShowsSettings):
    """`functional.cosine_similarity` as a layer."""

    _shown = ("_axis", "_eps")

    def __init__(self, axis: int = 1, eps: float = 1e-8) -> None:
        super().__init__()
        self._axis, self._eps = axis, eps

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.cosine_similarity(x1, x2, self._axis, self._eps)


class PairwiseDistance(ShowsSettings):
    """`functional.pairwise_distance` as a layer."""

    _shown = ("p", "epsilon", "keepdim")

    def __init__(self, p: float = 2.0, epsilon: float = 1e-6, keepdim: bool = False, name: str | None = None) -> None:
        super().__init__()
        self.p, self.epsilon, self.keepdim, self.name = p, epsilon, keepdim, name

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return F.pairwise_distance(x, y, self.p, self.epsilon, self.keepdim)


class Unflatten(ShowsSettings):
    """Splits `axis` into axes of sizes `shape`."""

    _shown = ("axis", "shape")

    def __init__(self, axis: int, shape: ShapeLike, name: str | None = None) -> None:
        super().__init__()
        self.axis, self.shape, self.name = axis, shape, name

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.axis, self.shape)


class Flatten(Layer):
    """Merges the axes from `start_axis` to `stop_axis`.

    Args:
        start_axis: The first axis to merge. The default spares the batch.
        stop_axis: The last, which is included.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.nn.Flatten()(paddle.ones([2, 3, 4, 5])).shape
        [2, 60]
    """

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_axis, self.stop_axis)
