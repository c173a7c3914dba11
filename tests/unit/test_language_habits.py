"""What libraries of language models, such as PaddleNLP, ask of the framework."""

import dataclasses
import importlib.util
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from dualmode.amp.auto_cast import amp_state
from dualmode.distributed.fleet.utils import mix_precision_utils

import dualmode as dm
from dualmode.distributed.processes import Job
from dualmode.errors import FileFormatError
from dualmode.incubate.nn.functional import fused_rotary_position_embedding


def test_amp_state_is_none_outside_auto_cast():
    with dm.amp.auto_cast(level="O2", dtype="bfloat16"):
        assert (amp_state()["level"], amp_state()["dtype"]) == ("O2", "bfloat16")
    assert amp_state() is None


def test_a_lazy_parameter_takes_over_storage_that_its_source_lets_go():
    with dm.LazyGuard():
        layer = dm.nn.Linear(2, 1, bias_attr=False)
    loaded = dm.to_tensor([[1.0], [2.0]])
    assert loaded.place._equals(layer.weight.place) and not layer.weight._is_initialized()
    layer.weight.get_tensor()._share_data_with(loaded.value().get_tensor())
    loaded.value().get_tensor()._clear()
    assert layer.weight._is_initialized() and not loaded._is_initialized()
    layer(dm.ones([1, 2])).sum().backward()
    dm.optimizer.SGD(0.5, layer.parameters()).step()
    assert layer.weight.tolist() == [[0.5], [1.5]]
    with pytest.raises(RuntimeError, match="was cleared"):
        loaded.numpy()


def test_a_parameter_is_cast_in_place():
    weight = dm.nn.Linear(2, 3).weight
    assert weight._to(dtype="float16") is weight
    assert (weight.dtype, weight.stop_gradient, weight._numel()) == (dm.float16, False, 6)


@dataclasses.dataclass
class Arguments:
    rate: float


def test_a_trainers_arguments_are_saved_as_a_plain_pickle(tmp_path):
    with pytest.warns(UserWarning, match="pickle.load"):
        dm.save(Arguments(0.1), file := tmp_path / "training_args.bin")
    assert pickle.loads(file.read_bytes()) == Arguments(0.1)
    with pytest.raises(FileFormatError, match="Arguments"):
        dm.load(file)


def test_a_missing_key_is_warned_of_in_the_words_that_loaders_filter():
    with pytest.warns(UserWarning, match="bias is not found in the provided dict"):
        dm.nn.Linear(1, 1).set_state_dict({"weight": dm.ones([1, 1])})


def test_a_scaler_tells_whether_its_last_step_was_skipped():
    layer, scaler = dm.nn.Linear(1, 1), dm.amp.GradScaler()
    optimizer = dm.optimizer.SGD(0.1, layer.parameters())
    for value, is_skipped in ((np.inf, True), (1.0, False)):
        scaler.scale(layer(dm.full([1, 1], value))).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()
        assert scaler._cache_found_inf == is_skipped


def test_mixed_precision_gradients_add_up_in_float32():
    layer = dm.amp.decorate(dm.nn.Linear(1, 1), level="O2", dtype="bfloat16")
    wrapped = mix_precision_utils.MixPrecisionLayer(layer, dtype="bfloat16")
    for value in (256, 1):
        wrapped(dm.full([1, 1], value, "bfloat16")).backward()
    assert layer.weight.grad.item() == 257 and list(wrapped.state_dict()) == ["weight", "bias"]
    mix_precision_utils.MixPrecisionOptimizer(optimizer := dm.optimizer.SGD(0.1, layer.parameters())).clear_grad()
    assert optimizer._parameter_list[0].grad.item() == 0


def test_shapes_with_open_sizes_are_compared_when_the_model_runs():
    def attend(x, mask):
        if mask.shape != [x.shape[0], 1, x.shape[1]]:
            raise ValueError("The mask does not fit.")
        return x * 2 if tuple(x.shape) == (x.shape[1], x.shape[0]) else x

    static = dm.jit.to_static(attend, [dm.static.InputSpec([None, None]), dm.static.InputSpec([None, 1, None])])
    assert static(dm.ones([2, 2]), dm.ones([2, 1, 2])).sum().item() == 8
    assert static(dm.ones([2, 3]), dm.ones([2, 1, 3])).sum().item() == 6
    with pytest.raises(ValueError, match="does not fit"):
        static(dm.ones([2, 3]), dm.ones([2, 1, 4])).numpy()


def test_a_tensor_of_one_element_clamped_by_numbers_is_still_a_count():
    static = dm.jit.to_static(lambda x, k: dm.topk(x, min(max(k, 1), x.shape[-1]))[0], full_graph=True)
    for k, wanted in ((0, [3]), (2, [3, 2]), (9, [3, 2, 1])):
        assert static(dm.to_tensor([1.0, 3.0, 2.0]), dm.to_tensor([k])).tolist() == wanted


def test_a_logarithm_of_an_open_size_takes_a_base():
    static = dm.jit.to_static(lambda x: x * math.ceil(math.log(x.shape[0] / 2, 2)), [dm.static.InputSpec([None])])
    assert [static(dm.ones([size]))[0].item() for size in (4, 5, 17)] == [1, 2, 4]


def test_a_loader_over_a_stream_tells_its_batch_size():
    class Stream(dm.io.IterableDataset):
        def __iter__(self):
            return iter(np.arange(3))

    loader = dm.io.DataLoader(Stream(), batch_size=2)
    assert loader.batch_sampler.batch_size == iter(loader)._batch_sampler.batch_size == 2
    assert [batch.tolist() for batch in loader] == [[0, 1], [2]]


def test_a_launched_trainer_knows_its_place_on_its_host():
    found = Job([], count=2, hosts=3, host_rank=2).environment(1, "127.0.0.1:1")
    names = ["RANK_IN_NODE", "GLOBAL_RANK", "GLOBAL_SIZE", "LOCAL_SIZE", "NNODES"]
    assert [found[f"PADDLE_{name}"] for name in names] == ["1", "5", "6", "2", "3"]


def test_a_backward_may_leave_out_the_frozen_arguments_at_the_end():
    class Adapter(dm.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x, adapter, weight):
            ctx.save_for_backward(x)
            return x * (adapter + weight)

        @staticmethod
        def backward(ctx, gradient):
            return None, gradient * ctx.saved_tensor()[0]

    adapter = dm.to_tensor(1.0, stop_gradient=False)
    Adapter.apply(dm.to_tensor(3.0), adapter, dm.to_tensor(5.0)).backward()
    assert adapter.grad.item() == 3


def test_gather_in_one_trainer():
    dm.distributed.communication.stream.gather(dm.to_tensor([1, 2]), found := [], dst=0, use_calc_stream=False)
    assert [each.tolist() for each in found] == [[1, 2]]


X = np.random.default_rng(0).normal(size=(2, 3, 2, 4)).astype("float32")
ANGLES = np.outer(range(3), [1, 0.01]).astype("float32")


@pytest.mark.parametrize("time_major", [False, True])
def test_rotary_embedding_turns_neighbours_as_complex_numbers(time_major):
    wanted = (X.view("complex64") * np.exp(1j * ANGLES)[:, None]).view("float32")
    axes = [1, 0, 2, 3] if time_major else [0, 1, 2, 3]
    q, k, _ = fused_rotary_position_embedding(dm.to_tensor(X.transpose(axes)), time_major=time_major)
    np.testing.assert_allclose(q.transpose(axes), wanted, atol=1e-6)
    assert k is None


def test_rotary_embedding_turns_halves_at_given_positions():
    positions, angles = np.array([[2, 0, 1], [0, 0, 1]]), dm.to_tensor(np.tile(ANGLES, 2)[None, :, None])
    wanted = (X[..., :2] + 1j * X[..., 2:]) * np.exp(1j * ANGLES[positions])[:, :, None]
    tables = {"sin": angles.sin(), "cos": angles.cos(), "position_ids": dm.to_tensor(positions)}
    q, _, _ = fused_rotary_position_embedding(dm.to_tensor(X), **tables, use_neox_rotary_style=False)
    np.testing.assert_allclose(q, np.concatenate([wanted.real, wanted.imag], -1), atol=1e-6)


@pytest.mark.slow
def test_setuptools_imports_after_pip():
    for name in ("pip", "setuptools"):
        if importlib.util.find_spec(name) is None:
            pytest.skip(f"{name} is not installed")
    program = "import dualmode; dualmode.compat.install(); import pip, setuptools"
    subprocess.run([sys.executable, "-c", program], check=True)
