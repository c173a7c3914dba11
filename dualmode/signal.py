"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

from dualmode import fft
from dualmode.core.annotations import IntLike
from dualmode.core.dispatch import apply
from dualmode.core.operands import dtype_of, operand
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.ops import counting, framework_ops, padding
from dualmode.tensor import arange, ones
from dualmode.tensor.binding import method

__all__ = ["istft", "stft"]


def _positions(count: IntLike, frame_length: IntLike, hop_length: int) -> Tensor:
    """Where each sample of each frame lies in the signal, as `[frame_length, count]`."""
    if hop_length < 1:
        raise ValueError(f"hop_length must be positive, not {hop_length}.")
    return arange(frame_length).unsqueeze(1) + arange(count) * hop_length


def _is_first(axis: int) -> bool:
    if axis not in (0, -1):
        raise ValueError(f"axis must be 0 or -1, not {axis}.")
    return axis == 0


def frame(x: Tensor, frame_length: int, hop_length: int, axis: int = -1, name: str | None = None) -> Tensor:
    """Cut a signal into frames: `[..., frame_length, count]`, or `[count, frame_length, ...]` for axis 0."""
    if _is_first(axis):
        return frame(x.moveaxis(0, -1), frame_length, hop_length).moveaxis([-1, -2], [0, 1])
    length = x.shape[-1]
    if is_fixed(length) and not 0 < frame_length <= length:
        raise ValueError(f"A frame must hold from 1 to all {length} samples of the signal, not {frame_length}.")
    return x[..., _positions((length - frame_length) // max(hop_length, 1) + 1, frame_length, hop_length)]


def overlap_add(x: Tensor, hop_length: int, axis: int = -1, name: str | None = None) -> Tensor:
    """Sum frames, laid out as `frame` gives them, into one signal."""
    if _is_first(axis):
        return overlap_add(x.moveaxis([0, 1], [-1, -2]), hop_length).moveaxis(-1, 0)
    frame_length, count = x.shape[-2:]
    positions = _positions(count, frame_length, hop_length).flatten()
    return apply(counting.bin_sums, positions, x.flatten(-2), length=(count - 1) * hop_length + frame_length)


def _pad(x: Tensor, before: IntLike, after: IntLike, mode: str = "constant") -> Tensor:
    amounts = ((0, 0),) * (x.ndim - 1) + ((before, after),)
    return apply(padding.pad, x, operand(0, dtype_of(x)), amounts=amounts, mode=mode)


def _window(window: Tensor | None, win_length: int | None, n_fft: int, like: Tensor) -> Tensor:
    """The window as a column, centred in a frame."""
    size = n_fft if win_length is None else win_length
    if not 0 < size <= n_fft:
        raise ValueError(f"win_length must be from 1 to n_fft, {n_fft}, not {size}.")
    if window is None:
        window = ones([size], like.real().dtype)
    elif window.ndim != 1 or (is_fixed(window.shape[0]) and window.shape[0] != size):
        raise ValueError(f"The window must be a vector of win_length, {size}, but its shape is {window.shape}.")
    return _pad(window, (n_fft - size) // 2, (n_fft - size + 1) // 2).unsqueeze(1)


@method
def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """The spectra of overlapping frames, as `[..., frequency, frame]`. A real signal gives one side by default."""
    if pad_mode not in ("constant", "reflect"):
        raise ValueError(f'pad_mode must be "constant" or "reflect", not {pad_mode!r}.')
    if center:
        x = _pad(x, n_fft // 2, n_fft // 2, pad_mode)
    frames = frame(x, n_fft, n_fft // 4 if hop_length is None else hop_length) * _window(window, win_length, n_fft, x)
    if onesided and frames.is_complex():
        raise ValueError("A complex signal or window has no one-sided spectrum. Pass onesided=False.")
    is_onesided = not frames.is_complex() if onesided is None else onesided
    return (fft.rfft if is_onesided else fft.fft)(frames, axis=-2, norm="ortho" if normalized else "backward")


@method
def istft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool = True,
    length: int | None = None,
    return_complex: bool = False,
    name: str | None = None,
) -> Tensor:
    """The signal whose `stft` is closest to `x`, cut to `length`. Raises if the windows leave a gap."""
    bins = n_fft // 2 + 1 if onesided else n_fft
    if x.ndim < 2 or (is_fixed(x.shape[-2]) and x.shape[-2] != bins):
        raise ValueError(f"The spectra must have the shape [..., {bins}, frames], not {x.shape}.")
    column = _window(window, win_length, n_fft, x)
    if onesided if return_complex else column.is_complex():
        raise ValueError("A complex result needs onesided=False, and a complex window needs return_complex=True.")
    hop = n_fft // 4 if hop_length is None else hop_length
    frames = (fft.ifft if return_complex else fft.irfft)(x, n_fft, -2, "ortho" if normalized else "backward")
    start = n_fft // 2 if center else 0
    span = slice(start, (-start or None) if length is None else start + length)
    coverage = overlap_add(abs(column).square().expand(frames.shape[-2:]), hop)[span]
    apply(framework_ops.expect, coverage > 1e-11, message="the windows leave a gap. Use a shorter hop_length.")
    return overlap_add(frames * column.conj(), hop)[..., span] / coverage
