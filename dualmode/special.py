"""Special functions, under the names that Paddle took over from `torch.special`."""

from dualmode.tensor import expm1, logsumexp, softmax

__all__ = ["expm1", "logsumexp", "softmax"]
