"""The errors and warnings that dualmode raises."""

from dualmode.foundation.errors import (
    CaptureError,
    ExportError,
    FileFormatError,
    KernelFault,
    ShapeError,
    SpecError,
    TraceWarning,
)

__all__ = ["CaptureError", "ExportError", "FileFormatError", "KernelFault", "ShapeError", "SpecError", "TraceWarning"]
