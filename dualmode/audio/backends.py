"""Reading and writing WAV files of 16-bit samples."""

from __future__ import annotations

import dataclasses
import os
import wave
from typing import IO

import numpy as np

from dualmode.core.tensor import Tensor
from dualmode.tensor import to_tensor

__all__ = ["get_current_backend", "list_available_backends", "set_backend"]

File = str | os.PathLike[str] | IO[bytes]

_BACKEND = "wave_backend"
_FULL_SCALE = 2**15
_ONLY_WAV = "dualmode reads and writes WAV files of 16-bit PCM only. For other formats, use a package like soundfile."


@dataclasses.dataclass
class AudioInfo:
    """What a file's header says."""

    sample_rate: int
    num_samples: int
    num_channels: int
    bits_per_sample: int
    encoding: str


def list_available_backends() -> list[str]:
    """The one backend, which handles WAV files."""
    return [_BACKEND]


def get_current_backend() -> str:
    """The name of the backend."""
    return _BACKEND


def set_backend(backend_name: str) -> None:
    """Raises for any name but that of the one backend."""
    if backend_name != _BACKEND:
        raise NotImplementedError(f"There is no backend {backend_name!r}. {_ONLY_WAV}")


def _for_wave(file: File) -> str | IO[bytes]:
    return os.fspath(file) if isinstance(file, os.PathLike) else file


def _reading(file: File) -> wave.Wave_read:
    try:
        return wave.open(_for_wave(file), "rb")
    except (wave.Error, EOFError) as error:
        raise NotImplementedError(f"{file} cannot be read ({error}). {_ONLY_WAV}") from None


def info(filepath: File) -> AudioInfo:
    """The header of a WAV file."""
    with _reading(filepath) as file:
        return AudioInfo(file.getframerate(), file.getnframes(), file.getnchannels(), 8 * file.getsampwidth(), "PCM_S")


def load(
    filepath: File, frame_offset: int = 0, num_frames: int = -1, normalize: bool = True, channels_first: bool = True
) -> tuple[Tensor, int]:
    """The samples in float32, within [-1, 1) if `normalize`, and the sample rate."""
    with _reading(filepath) as file:
        if file.getsampwidth() != 2:
            raise NotImplementedError(f"{filepath} has samples of {8 * file.getsampwidth()} bits. {_ONLY_WAV}")
        file.setpos(min(frame_offset, file.getnframes()))
        data = file.readframes(file.getnframes() if num_frames < 0 else num_frames)
        frames = np.frombuffer(data, np.int16).reshape(-1, file.getnchannels()).astype(np.float32)
        frames /= _FULL_SCALE if normalize else 1
        return to_tensor(frames.T if channels_first else frames), file.getframerate()


def save(
    filepath: File,
    src: Tensor,
    sample_rate: int,
    channels_first: bool = True,
    encoding: str | None = None,
    bits_per_sample: int | None = 16,
) -> None:
    """Write `[channels, time]` as a WAV file. Floats are taken to lie within [-1, 1], and are clipped to that."""
    if bits_per_sample not in (None, 16) or encoding not in (None, "PCM_S", "PCM_16"):
        raise ValueError(_ONLY_WAV)
    if src.ndim != 2:
        raise ValueError(f"The samples must have an axis of channels and one of time, but their shape is {src.shape}.")
    scaled = src.astype("float64").numpy() * (_FULL_SCALE if src.is_floating_point() else 1)
    frames = (scaled.T if channels_first else scaled).clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16)
    with wave.open(_for_wave(filepath), "wb") as file:
        file.setparams((frames.shape[1], 2, sample_rate, len(frames), "NONE", ""))
        file.writeframes(frames.tobytes())
