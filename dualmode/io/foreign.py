"""Recognising files that are often given by mistake."""

from __future__ import annotations

from dualmode.foundation.errors import FileFormatError

#: Enough to recognise any of them.
START_BYTES = 256


def is_saved_model(start: bytes) -> bool:
    """Whether a file that starts so is in dualmode's own format."""
    return start[8:].startswith(b'{"__metadata__":{"dualmode"')


def refuse_foreign(start: bytes) -> None:
    """Raise if a file that starts so is neither a model nor a checkpoint."""
    text = start[:START_BYTES].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if text.startswith(b"version https://git-lfs"):
        raise FileFormatError("it is a Git LFS pointer, and not the file itself. Run `git lfs pull`")
    if text.startswith((b"<!doctype", b"<html", b"<?xml", b"<head")):
        raise FileFormatError(
            "it is an HTML or XML page, probably the error page of a failed download. Download it again"
        )
    if start.startswith(b"PK\x03\x04") and start[8:10] != b'{"':  # a header of that length starts alike
        raise FileFormatError(
            "it is a zip archive, such as a PyTorch checkpoint. Unpack it, or convert it to safetensors"
        )


def refuse_unless_model(start: bytes) -> None:
    refuse_foreign(start)
    if (
        start[:1] == b"\x80"
        and start[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05")
        and start[3:8] != bytes(5)
        and start[8:10] != b'{"'
    ):
        raise FileFormatError(
            "it is a checkpoint, which has weights and no Program. Open it with `load`, or use jit.save"
        )
