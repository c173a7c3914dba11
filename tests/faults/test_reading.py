"""Files from elsewhere: damaged, mistaken, oversized, or only unusual."""

import io
import json
import pickle
import random
import re
from pathlib import Path

import numpy as np
import pytest

import dualmode as paddle
from dualmode import static
from dualmode.errors import FileFormatError
from dualmode.formats.native import container
from tests.faults.readers import ALLOWED, READERS, changed_json


@pytest.mark.parametrize("name", READERS)
def test_a_changed_file_opens_or_is_refused_cleanly(name):
    (read, seeds), chance, refused = READERS[name], random.Random(0), 0
    seeds = seeds()
    for seed in seeds:
        if not seed.startswith(b"{") or name != "native":
            read(seed)
    for _ in range(60 if name in ("protobuf", "json") else 400):
        data = bytearray(seed := chance.choice(seeds))
        at = chance.randrange(len(data))
        data[at : at + chance.choice([0, 1, 1, 4])] = chance.choice(
            [b"", b"9", b"-", b"\xff\xff\xff\x7f", chance.randbytes(1)]
        )
        try:
            read((chance.random() < 0.7 and changed_json(seed, chance)) or bytes(data))
        except ALLOWED:
            refused += 1
    assert refused > 10


@pytest.mark.parametrize("name", ["m.dualmode", "m.pdmodel", "m.json", "m.pdparams"])
@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        (b"\n<!DOCTYPE html><html>404", "HTML"),
    ],
)
def test_a_file_of_another_kind_is_named(name, contents, words):
    Path(name).write_bytes(contents)
    with pytest.raises(FileFormatError, match=words):
        (paddle.load if name.endswith("params") else paddle.jit.load)(name)


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("protobuf", rb"\.w_0", b".w\xff0"),
        ("json", rb'(?<="0.t_f32"},\[)\d+', b'"x"'),
        ("json", rb'"\w+\.w_0"', b"7"),
        ("json", rb'(?<="0.a_i64","D":)\d+', b"9" * 30),
        ("native", rb'"float32"', b'"f,(,"'),
    ],
)
def test_a_field_of_the_wrong_type_is_refused(name, right, wrong):
    read, seeds = READERS[name]
    with pytest.raises(FileFormatError, match="damaged"):
        read(re.sub(right, wrong, seeds()[-1]))


def test_models_and_checkpoints_are_told_apart():
    net = paddle.nn.Linear(1, 1)
    paddle.save(net.state_dict(), "weights.pdparams")
    paddle.jit.save(net, "model", [static.InputSpec([1])], check=False)
    for path in ("weights", "weights.pdparams"):
        with pytest.raises((FileFormatError, FileNotFoundError), match=r"checkpoint.*weights and no Program"):
            paddle.jit.load(path)
    with pytest.raises(FileFormatError, match=r"jit\.load"):
        paddle.load("model.dualmode")


def doubled(times):
    nest = ()
    for _ in range(times):
        nest = (nest, nest)
    return nest


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"\x80\x04\x8e" + (2**50).to_bytes(8, "little") + b".", "claims"),
        (b"\x80\x02Nr\xff\xff\xff\x7f.", "object number"),
        (b"\x80\x02)" + b"\x85" * 100_000 + b".", "nesting"),
        (pickle.dumps(doubled(60)), "unfolded"),
    ],
    ids=["length", "memo", "depth", "doubling"],
)
def test_a_pickle_that_would_exhaust_memory_is_refused(data, words):
    with pytest.raises(FileFormatError, match=words):
        paddle.load(io.BytesIO(data))


@pytest.mark.parametrize(("shape", "words"), [([1] * 33, "rank"), ([2**21] * 2, "size")])
def test_a_model_past_the_limits_is_refused(shape, words):
    paddle.jit.save(lambda x: x + 1, "model", [static.InputSpec([7])], check=False)
    document, arrays = container.unpack(Path("model.dualmode").read_bytes())
    Path("model.dualmode").write_bytes(
        container.pack(json.loads(json.dumps(document).replace("[7]", str(shape))), arrays)
    )
    with pytest.raises(FileFormatError, match=f"{words} of .* the limit is"):
        paddle.jit.load("model")


def test_unusual_names_and_arrays():
    net, folder = paddle.nn.Linear(3, 2), Path("模型 [v1]")
    paddle.jit.save(net, folder / ("é" * 100), [static.InputSpec([None, 3])], check=False)
    rows = np.arange(12, dtype="float32").reshape(3, 4).T[::2]
    rows.flags.writeable = False
    for path in (folder, folder / ("é" * 100), next(folder.iterdir())):
        np.testing.assert_allclose(paddle.jit.load(path)(rows), rows @ net.weight.numpy(), atol=1e-5)
