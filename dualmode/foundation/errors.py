"""The errors and warnings that dualmode raises."""


class ShapeError(ValueError):
    """An op was given shapes, dtypes or attributes that do not fit together."""


class KernelFault(ValueError, IndexError):
    """An op met a value that it cannot take, such as an index out of range."""


class CaptureError(RuntimeError):
    """Python did something that a Program cannot hold, such as reading a tensor's value."""


class ExportError(CaptureError, NotImplementedError):
    """Another tool's format cannot hold a model, or would answer differently."""


class SpecError(ValueError):
    """An input contradicts what the Program or the saved model declares."""


class FileFormatError(ValueError):
    """A file is damaged, of another kind, or from a newer version."""


class TraceWarning(UserWarning):
    """A trace froze something that may differ on the next call."""


class NoValueError(RuntimeError):
    """A tensor was read that has no storage: it was made under `LazyGuard`, or cleared."""
