"""Each reader as a function of bytes, with valid inputs to start from. One may return, or raise what is ALLOWED."""

import copy
import functools
import io
import json
import zipfile
from pathlib import Path

import numpy as np

import dualmode as paddle
from dualmode.errors import FileFormatError
from dualmode.formats import tensor_records
from dualmode.formats.native import container, model_file
from dualmode.formats.paddle import model
from tests.golden.contents import ARCHIVE

ALLOWED = (FileFormatError, NotImplementedError, FileNotFoundError)
SAVED = Path(__file__).parents[1] / "paddle_files" / "saved"


@functools.cache
def _native():
    with zipfile.ZipFile(ARCHIVE) as archive:
        return [archive.read(f"{name}.dualmode") for name in ("while", "cond", "constant", "grad", "conv")]


def read_native(data):
    """Text is taken for the document and given right checksums, so that changes to it get past those."""
    if data[:1] == b"{":
        try:
            data = container.pack(json.loads(data), container.unpack(_native()[2])[1])
        except (ValueError, RecursionError):
            return
    model_file.from_bytes(data, "it")


def _program_reader(suffix):
    original = next(SAVED.glob(f"*/tuned{suffix}"))

    def read(data):
        Path(f"model{suffix}").write_bytes(data)
        model.read(Path(f"model{suffix}"), original.with_suffix(".pdiparams"))

    return read, lambda: [original.read_bytes()]


_ODD = [None, True, -1, 0, 1, 2**31, 2**63, 1e300, "", "..", "x", [], [[]], [-1], [2**40], {}, {"var": 0}]


def _with_one_change(document, chance):
    """Replace, drop or repeat one part of a JSON document, in place. Changed bytes would seldom still parse."""
    places, holders = [], [document]
    while holders:
        holder = holders.pop()
        keys = holder if isinstance(holder, dict) else range(len(holder))
        places += [(holder, key) for key in keys]
        holders += [holder[key] for key in keys if isinstance(holder[key], (dict, list))]
    if places:
        (holder, key), (other, other_key) = chance.choices(places, k=2)
        if chance.random() < 0.2:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(chance.choice(_ODD) if chance.random() < 0.7 else other[other_key])
    return document


def changed_json(data, chance):
    """None if `data` is not a JSON object."""
    try:
        return json.dumps(_with_one_change(json.loads(data), chance)).encode() if data[:1] == b"{" else None
    except (ValueError, RecursionError):
        return None


def _pickles():
    state = {"w": paddle.to_tensor(np.ones((2, 3), "float32")), "more": {"step": 3, "list": [np.int64([1]), "x"]}}
    files = {protocol: io.BytesIO() for protocol in (2, 4)}
    for protocol, file in files.items():
        paddle.save(state, file, protocol)
    return [file.getvalue() for file in files.values()]


READERS = {
    "native": (
        read_native,
        lambda: [*_native(), *(json.dumps(container.unpack(each)[0]).encode() for each in _native())],
    ),
    "protobuf": _program_reader(".pdmodel"),
    "json": _program_reader(".json"),
    "records": (
        lambda data: tensor_records.decode(data, "it"),
        lambda: [tensor_records.encode(tensor_records.TensorRecord(np.ones((2, 3), "float32"), [[0, 2]])) * 2],
    ),
    "pickle": (lambda data: paddle.load(io.BytesIO(data)), _pickles),
}
