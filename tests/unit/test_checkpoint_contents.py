"""What `save` accepts, `load` gives back, in the forms that Paddle gives."""

import argparse
import collections
import copy
import datetime
import enum
import io
import os
import pickle
import pickletools
import random
import stat
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import dualmode as paddle
from dualmode import nn
from dualmode.errors import FileFormatError


def round_trip(value, **options):
    paddle.save(value, "checkpoint", **options)
    return paddle.load("checkpoint")


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_plain_values_come_back_equal_and_of_their_type(protocol):
    values = [
        collections.Counter(cat=2),
        *(collections.defaultdict(kind, a=1) for kind in (None, list, int, float, str, dict, set, collections.Counter)),
        collections.deque([1, 2], maxlen=2),
        argparse.Namespace(rate=0.1, folder=Path("runs/a")),
        types.SimpleNamespace(sizes=[1, 2]),
        datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC),
        datetime.timedelta(3),
        {np.int64(3): {(1, "a"), frozenset([2])}},
        *(np.float64(0.1), np.uint64(2**63), np.bool_(True), np.str_("a"), np.dtype("int8")),
        *(bytearray(b"ab"), b"", 2**200, 1j),
        random.Random(1).getstate(),
        np.random.default_rng(1).bit_generator.state,
    ]
    back = round_trip(values, protocol=protocol)
    assert back == values and repr(back) == repr(values)
    assert list(map(type, back)) == list(map(type, values))


def test_numpys_generator_resumes():
    generator, resumed = np.random.RandomState(3), np.random.RandomState()
    resumed.set_state(round_trip({"step": 4, "rng": generator.get_state()})["rng"])
    assert resumed.rand(3).tolist() == generator.rand(3).tolist()


def test_tensors_come_back_from_inside_any_container():
    one = paddle.ones([1])
    back = round_trip([collections.deque([one]), argparse.Namespace(w=one), collections.defaultdict(list, w=[one])])
    assert all(isinstance(each, paddle.Tensor) for each in (back[0][0], back[1].w, back[2]["w"][0]))


def test_a_labelled_array_is_not_taken_for_a_tensor():
    label, array = round_trip({"best": ("cat", np.arange(2))})["best"]
    assert (label, array.tolist()) == ("cat", [0, 1])


Point = collections.namedtuple("Point", "x y")
Level = enum.IntEnum("Level", "LOW")


def inside_itself():
    items = []
    items.append(items)
    return items


def deep():
    items = []
    for _ in range(150):
        items = [items]
    return items


@pytest.mark.parametrize(
    "make",
    [
        lambda: Point(1, 2),
        lambda: Level.LOW,
        lambda: {Level.LOW: 1},
        lambda: {paddle.ones([1])},
        lambda: collections.defaultdict(lambda: 0),
        lambda: np.ma.masked_array([1], [True]),
        lambda: np.array([{}]),
        lambda: np.datetime64("2020"),
        lambda: {int: 1}.keys(),
        inside_itself,
        deep,
    ],
)
def test_the_rest_is_refused_and_the_old_file_kept(make):
    paddle.save({"epoch": 1}, "checkpoint")
    with pytest.raises(TypeError, match="checkpoint"):
        paddle.save({"epoch": 2, "more": make()}, "checkpoint")
    assert paddle.load("checkpoint") == {"epoch": 1}


def outline(item):
    if isinstance(item, dict):
        return {key: outline(value) for key, value in item.items()}
    if isinstance(item, list):
        return list(map(outline, item))
    return "T" if isinstance(item, paddle.Tensor) else "A" if isinstance(item, np.ndarray) else item


def filled(item):
    if isinstance(item, dict):
        return {key: filled(value) for key, value in item.items()}
    if isinstance(item, list):
        return list(map(filled, item))
    return paddle.ones([2]) if item == "T" else np.ones(2) if item == "A" else item


@pytest.mark.parametrize(
    ("saved", "as_paddle_3_3_loads"),
    [
        ("A", "T"),
        (["A"], ["T"]),
        (["A", "T"], ["A", "T"]),
        ({"a": "A", "n": 1}, {"a": "T", "n": 1}),
        ({"a": "A", "t": "T"}, {"a": "A", "t": "T"}),
        ({"d": {"a": "A"}}, {"d": {"a": "A"}}),
        ({"d": {"a": "A"}, "n": 1}, {"d": {"a": "T"}, "n": 1}),
        ({"d": {"a": "A"}, "t": "T"}, {"d": {"a": "A"}, "t": "T"}),
        ({"d": {"t": "T"}, "a": "A"}, {"d": {"t": "T"}, "a": "A"}),
        ({"l": ["A"], "t": "T"}, {"l": ["A"], "t": "T"}),
    ],
)
def test_arrays_become_tensors_where_they_do_in_paddle(saved, as_paddle_3_3_loads):
    assert outline(round_trip(filled(saved))) == as_paddle_3_3_loads


def test_a_file_names_no_module_that_numpy_1_lacks(monkeypatch):
    monkeypatch.setattr("dualmode.foundation.legacy.is_on", True)
    paddle.save({"power": paddle.ones([1]), "best": np.float32(0.5), "more": [paddle.ones([1]).numpy()]}, "checkpoint")
    paddle.save({"power": paddle.ones([1]), "best": np.float32(0.5)}, "flat")
    for name in ("checkpoint", "flat"):
        data = Path(name).read_bytes()
        assert not any("numpy." in str(argument) for _, argument, _ in pickletools.genops(data))
        assert repr(pickle.loads(data)["best"]) == repr(np.float32(0.5))


def test_bfloat16_in_safetensors():
    weight = paddle.to_tensor([1.5, -2.0], "bfloat16")
    back = round_trip({"w": weight}, safetensors=True)["w"]
    assert dict(safetensors.deserialize(Path("checkpoint").read_bytes()))["w"]["dtype"] == "BF16"
    safetensors.numpy.save_file({"w": weight.numpy()}, "from_0.1.0")
    for each in (back, paddle.load("from_0.1.0", safetensors=True)["w"]):
        assert (each.dtype, each.astype("float32").tolist()) == (paddle.bfloat16, [1.5, -2.0])


def test_unsigned_arrays_in_safetensors_stay_integers():
    back = round_trip({name: np.array([40000], name) for name in ("uint16", "uint32")}, safetensors=True)
    assert {name: (each.dtype.name, each.item()) for name, each in back.items()} == {
        "uint16": ("uint16", 40000),
        "uint32": ("uint32", 40000),
    }


def test_the_binary_format_has_paddles_bytes():
    paddle.save(paddle.ones([2], "bfloat16"), buffer := io.BytesIO(), use_binary_format=True)
    assert buffer.getvalue() == bytes(16) + b"\x04\x00\x00\x00\x08\x16\x10\x02\x80?\x80?"
    assert round_trip(paddle.to_tensor([1.5, 2.5]), use_binary_format=True).tolist() == [1.5, 2.5]
    with pytest.raises(TypeError, match="one Tensor"):
        paddle.save({}, "checkpoint", use_binary_format=True)


def test_format_options_work_or_raise():
    paddle.save({"a": 1}, "checkpoint", pickle_protocol=2)
    assert Path("checkpoint").read_bytes()[:2] == b"\x80\x02"
    with pytest.raises(FileFormatError, match="not a safetensors file"):
        paddle.load("checkpoint", safetensors=True)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_special_file_is_written_into_and_not_replaced():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    paddle.save({"epoch": 3}, "pipe")
    data = os.read(reader, 1000)
    os.close(reader)
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)
    with ThreadPoolExecutor() as pool:
        pool.submit(Path("pipe").write_bytes, data)
        assert paddle.load("pipe") == {"epoch": 3}


@pytest.mark.parametrize("path", ["m", "m.pdmodel", "m.json", "m.pdiparams", "m.v1", "m.dualmode", "out/__model__"])
def test_a_model_loads_by_the_path_that_saved_it(path):
    net, x = nn.Linear(2, 2), paddle.ones([1, 2])
    paddle.jit.save(net, path, [x], check=False)
    np.testing.assert_allclose(paddle.jit.load(path)(x).numpy(), net(x).numpy(), rtol=1e-6)
    predictor = paddle.inference.create_predictor(paddle.inference.Config(path))
    assert len(predictor.get_input_names()) == 1
    if path != "m.dualmode":
        assert paddle.load(path)["weight"].tolist() == net.weight.tolist()


def cloned(copied_before=0):
    with paddle.utils.unique_name.guard():
        copy.deepcopy([paddle.ones([1]) for _ in range(copied_before)])
        block = nn.Linear(1, 1)
        return nn.Sequential(block, copy.deepcopy(block), copy.deepcopy(block))


def test_copies_have_paddles_names():
    assert [each.name for each in cloned().parameters()][2:] == [
        f"linear_0.{kind}_0_deepcopy_{number}" for number, kind in enumerate("wbwb")
    ]


@pytest.mark.parametrize(
    ("numbers", "copied_before"),
    [((0, 1, 2, 3), 0), ((0, 1, 2, 3), 2), ((8, 9, 10, 11), 0), ((0, 0, 1, 1), 0), ((None, None, 1, 1), 0)],
    ids=["paddle", "more copies here", "more copies there", "release 0.1.0", "release 0.1.0 with an unused copy"],
)
def test_momentum_reaches_the_right_copy(numbers, copied_before):
    net = cloned(copied_before)
    state = {
        f"linear_0.{kind}_0_deepcopy_{number}_velocity_0": paddle.full(parameter.shape, at + 1.0)
        for at, (kind, number, parameter) in enumerate(zip("wbwb", numbers, net.parameters()[2:], strict=True))
        if number is not None
    }
    optimizer = paddle.optimizer.Momentum(1.0, 0.5, parameters=net.parameters())
    optimizer.set_state_dict(state)
    before = [each.item() for each in net.parameters()]
    (0 * net(paddle.ones([1, 1]))).sum().backward()
    optimizer.step()
    moved = [old - each.item() for old, each in zip(before, net.parameters(), strict=True)]
    assert moved[2:] == pytest.approx([0 if n is None else (at + 1) / 2 for at, n in enumerate(numbers)], abs=1e-6)


@pytest.mark.parametrize("name", ["model.pdmodel", "model.json", "model"])
def test_a_fluid_model_loads_under_the_names_that_saved_it(name):
    paddle.enable_static()
    out, executor = paddle.static.data("x", [1]) * 2, paddle.static.Executor()
    paddle.fluid.io.save_inference_model("out", ["x"], [out], executor, None, name, "model.pdiparams")
    program, _, fetches = paddle.fluid.io.load_inference_model("out", executor, name, "model.pdiparams")
    assert executor.run(program, {"x": np.float32([3])}, fetches)[0].tolist() == [6]


def test_a_model_object_resumes_by_the_path_that_saved_it():
    saved, fresh = (paddle.Model(nn.Linear(2, 2)) for _ in range(2))
    saved.save("last.pdparams")
    fresh.load("last.pdparams")
    assert fresh.network.weight.tolist() == saved.network.weight.tolist()
