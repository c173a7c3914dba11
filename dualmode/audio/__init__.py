"""Sound: WAV files, windows, and spectrogram features."""

from dualmode.audio import backends, features, functional
from dualmode.audio.backends import info, load, save

__all__ = ["backends", "features", "functional", "info", "load", "save"]
