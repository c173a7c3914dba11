"""Switches, devices, data and other small parts of the API, against hand calculation."""

import gzip
import hashlib
import pickle
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.special import softmax

import dualmode as paddle
from dualmode import amp, device, distribution, framework, incubate, inference, io, nn, reader, vision
from dualmode.dataset import cifar, flowers, imdb, mnist
from dualmode.utils import download
from tests.unit.test_outside_files import write_tar
from tests.values.recording import ARRAYS, Inputs, floats

X, t = ARRAYS["x"], Inputs(paddle)
without_accelerator = pytest.mark.skipif(jax.default_backend() != "cpu", reason="these are the answers of a CPU")

ANSWERS = {
    "places": (
        lambda: list(map(str, (paddle.CUDAPinnedPlace(), paddle.XPUPlace(1), paddle.CustomPlace("tpu", 2)))),
        ["Place(gpu_pinned)", "Place(xpu:1)", "Place(tpu:2)"],
    ),
    "cpu_places": (lambda: paddle.static.cpu_places(2), [paddle.CPUPlace()] * 2),
    "dtype": (lambda: (paddle.dtype("int16").name, paddle.dtype("int16").itemsize), ("INT16", 2)),
    "toolkits": (
        lambda: (
            paddle.version.cuda(),
            paddle.version.nccl(),
            paddle.get_cudnn_version(),
            paddle.is_compiled_with_cinn(),
        ),
        ("False", 0, None, False),
    ),
    "half precision": (lambda: (amp.is_float16_supported(), amp.is_bfloat16_supported()), (True, True)),
    "array": (lambda: paddle.array_read(paddle.create_array("int64", [t([4]), t([5])]), t([1])).tolist(), [5]),
    "convert_to_list": (lambda: [paddle.utils.convert_to_list(each, 2, "k") for each in (3, (1, 2))], [[3, 3], [1, 2]]),
    "to_sequence": (lambda: [paddle.utils.to_sequence(each) for each in (3, (1, 2))], [[3], (1, 2)]),
    "bytes of a type": (lambda: inference.get_num_bytes_of_data_type(inference.DataType.INT64), 8),
    "inference version": (lambda: inference.get_version().splitlines()[0], f"version: {paddle.__version__}"),
    "chain": (lambda: list(reader.firstn(reader.chain(lambda: "ab", lambda: "cd"), 3)()), ["a", "b", "c"]),
    "multiprocess_reader": (lambda: sorted(reader.multiprocess_reader([lambda: "ac", lambda: "b"])()), ["a", "b", "c"]),
    "default_convert_fn": (lambda: io.default_convert_fn({"a": (1, [2])}), {"a": [1, [2]]}),
    "get_worker_info": (
        lambda: (io.get_worker_info(), io.dataloader.worker.WorkerInfo(1, 2, [], 3).num_workers),
        (None, 2),
    ),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_an_answer(name):
    call, expected = ANSWERS[name]
    assert call() == expected


@without_accelerator
def test_the_devices_of_a_machine_without_an_accelerator():
    assert (device.device_count(), device.cuda.device_count(), paddle.is_compiled_with_cuda()) == (0, 0, False)
    assert device.get_all_device_type() == device.get_available_device() == ["cpu"]
    assert device.get_all_custom_device_type() == device.get_available_custom_device() == []
    assert not paddle.is_compiled_with_custom_device("tpu")
    with pytest.raises(ValueError, match="cuda12"):
        paddle.static.cuda_places()


def test_the_facts_of_a_gpu_are_read_from_jax(monkeypatch):
    class Gpu:
        device_kind, compute_capability = "H100", "9.0"

        def memory_stats(self):
            return {"bytes_in_use": 1, "peak_bytes_in_use": 2, "pool_bytes": 3, "peak_pool_bytes": 4}

    cuda, core = device.cuda, paddle.base.core
    monkeypatch.setattr(cuda, "device_count", lambda: 1)
    monkeypatch.setattr(jax, "local_devices", lambda: [Gpu()])
    assert (cuda.get_device_name(), cuda.get_device_capability()) == ("H100", (9, 0))
    sizes = cuda.memory_allocated, cuda.max_memory_allocated, cuda.memory_reserved, cuda.max_memory_reserved
    assert [size() for size in sizes] == [1, 2, 3, 4]
    assert core.device_memory_stat_current_value("Reserved", 0) == 3
    assert core.device_memory_stat_peak_value("Allocated", 0) == 2
    with pytest.raises(ValueError, match="no GPU 1"):
        cuda.memory_allocated(1)


@pytest.mark.parametrize(
    "call",
    [
        device.cuda.empty_cache,
        paddle.disable_signal_handler,
        lambda: paddle.jit.set_code_level(100, True),
        lambda: paddle.jit.set_verbosity(3, True),
    ],
)
def test_a_call_that_changes_no_result_and_prints_nothing(call, capsys):
    pending = t([2.0]) + 1
    call()
    assert paddle.jit.to_static(lambda x: x * 2)(pending).item() == 6 and capsys.readouterr().out == ""


def test_what_is_printed(capsys, monkeypatch):
    monkeypatch.setattr(printing := sys.modules["dualmode.tensor.printing"], "_options", dict(printing._options))
    paddle.set_printoptions(precision=2, threshold=3, edgeitems=1)
    assert "[0.33, ..., 1.33]" in repr(t([1.0, 2, 3, 4]) / 3)
    paddle.utils.run_check()
    paddle.version.show()
    works, version, *_ = capsys.readouterr().out.splitlines()
    assert works.startswith("dualmode works on") and version == f"full_version: {paddle.__version__}"


def test_the_mode_is_told():
    def modes():
        return framework.in_pir_mode(), framework.in_to_static_mode(), framework.in_dynamic_or_pir_mode()

    assert modes() == (False, False, True)
    assert paddle.jit.to_static(lambda x: (x, modes()))(t.x)[1] == (True, True, True)
    paddle.enable_static()
    assert modes() == (True, False, True)


def test_an_ignored_module_is_not_converted(monkeypatch):
    Path("branching.py").write_text("def size(x):\n    if x > 0:\n        return x\n    return -x\n")
    monkeypatch.syspath_prepend(".")
    import branching

    monkeypatch.delitem(sys.modules, "branching")
    spec = [paddle.static.InputSpec([1])]
    paddle.jit.save(lambda x: branching.size(x), "converted", spec)
    assert paddle.jit.load("converted")(t([-2.0])).item() == 2
    paddle.jit.ignore_module([branching])
    with pytest.raises(paddle.errors.CaptureError):
        paddle.jit.save(lambda x: branching.size(x), "ignored", spec)


def test_gradients_are_switched_and_seeded():
    x = paddle.to_tensor([3.0], stop_gradient=False)
    with paddle.set_grad_enabled(False):
        constant = x * x
        with paddle.enable_grad():
            square = x * x
    paddle.autograd.backward([square, constant * x], [t([10.0]), t([1.0])])
    assert x.grad.item() == 10 * 6 + 9


def test_autocast_is_told():
    with amp.auto_cast(dtype="bfloat16"):
        assert (paddle.is_autocast_enabled(), paddle.get_autocast_dtype()) == (True, "bfloat16")
    assert (paddle.is_autocast_enabled(), paddle.get_autocast_dtype()) == (False, "float16")


def test_the_older_scaler_halves_its_scale_at_the_first_overflow():
    weight = paddle.create_parameter([1], "float32", default_initializer=nn.initializer.Constant(1))
    scaler, optimizer = amp.AmpScaler(), paddle.optimizer.SGD(0.5, [weight])
    for slope in np.inf, 3.0:
        (loss := scaler.scale(weight.sum() * slope)).backward()
        scaler.minimize(optimizer, loss)
        optimizer.clear_grad()
    assert (loss.item(), weight.item()) == (3 * 2**14, -0.5)


def test_arguments_are_checked():
    checks = paddle.common_ops_import
    checks.check_variable_and_dtype(t.x, "x", ["float32"], "op")
    for given, complaint in (t.ints, "not int64"), (X, "ndarray"):
        with pytest.raises(TypeError, match=f"op needs x .*{complaint}"):
            checks.check_variable_and_dtype(given, "x", ["float32"], "op")
    assert [checks.convert_dtype(each) for each in (paddle.int8, paddle.bfloat16)] == ["int8", "uint16"]


def test_initializers():
    bilinear = paddle.create_parameter([1, 1, 4, 4], "float32", default_initializer=nn.initializer.Bilinear())
    np.testing.assert_array_equal(bilinear[0, 0], np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 16)
    nn.initializer.set_global_initializer(nn.initializer.Constant(2), nn.initializer.Constant(3))
    try:
        assert nn.Linear(2, 1)(t([1.0, 4.0])).item() == 13
    finally:
        nn.initializer.set_global_initializer(None)


def test_parameter_containers_name_what_they_hold():
    net, (first, second) = nn.Layer(), nn.Linear(1, 1).parameters()
    net.listed, net.named = nn.ParameterList([first]), nn.ParameterDict({"b": second})
    assert list(net.state_dict()) == ["listed.0", "named.b"] and net.listed[0] is first and net.named["b"] is second


def test_fused_forms():
    linear = t.filled(incubate.nn.FusedLinear(3, 2, transpose_weight=True))
    np.testing.assert_allclose(linear(t.x), X @ linear.weight.numpy().T + linear.bias.numpy(), atol=1e-6)
    np.testing.assert_allclose(incubate.softmax_mask_fuse(t.x, t.y), softmax(X + ARRAYS["y"], 1), atol=1e-6)
    future = np.triu(np.full((3, 3), -np.inf), 1)
    causal = incubate.softmax_mask_fuse_upper_triangle(t.square)
    np.testing.assert_allclose(causal, softmax(ARRAYS["square"] + future, 1), atol=1e-6)
    query, key, value = floats(1, 3, 3, 1, 4)[0, :, :, 0].swapaxes(0, 1)
    attended, _ = nn.functional.flash_attn_qkvpacked(t.floats(1, 3, 3, 1, 4), causal=True)
    np.testing.assert_allclose(attended[0, :, 0], softmax(query @ key.T / 2 + future, 1) @ value, atol=1e-6)


def test_a_reshaping_transform_and_a_divergence_of_ones_own():
    transform = distribution.ReshapeTransform([2, 3], [6])
    np.testing.assert_array_equal(transform.forward(t.x), X.ravel())
    assert transform.forward_log_det_jacobian(t.x).item() == 0

    class Own(distribution.Normal):
        pass

    distribution.register_kl(Own, Own)(lambda p, q: p.loc - q.loc)
    assert distribution.kl_divergence(Own(5.0, 1.0), Own(2.0, 1.0)).item() == 3
    assert distribution.kl_divergence(Own(5.0, 1.0), distribution.Normal(2.0, 1.0)).item() == 4.5


def test_each_predictor_of_a_pool_serves():
    paddle.jit.save(lambda x: x * 2, "model", [paddle.static.InputSpec([2, 3])])
    pool = inference.PredictorPool(inference.Config("model"), 2)
    assert pool.retrieve(0) is not pool.retrieve(1)
    np.testing.assert_array_equal(pool.retrieve(1)(X), 2 * X)


def test_the_one_audio_backend():
    backends = paddle.audio.backends
    backends.set_backend("wave_backend")
    assert backends.list_available_backends() == [backends.get_current_backend()] == ["wave_backend"]
    with pytest.raises(NotImplementedError, match="soundfile"):
        backends.set_backend("soundfile")


def test_streams_are_chained_and_cached():
    class Stream(io.IterableDataset):
        def __iter__(self):
            return iter("ab")

    once = iter(io.ChainDataset([Stream(), Stream()]))
    cached = reader.cache(lambda: once)
    assert list(cached()) == list(cached()) == list("abab")


def test_the_image_backend_chooses_what_is_loaded():
    Image.new("RGB", (1, 1), (10, 20, 30)).save("a.png")
    assert vision.datasets.folder.default_loader("a.png").getpixel((0, 0)) == (10, 20, 30)
    vision.set_image_backend("cv2")
    try:
        assert vision.datasets.folder.default_loader("a.png").tolist() == [[[10, 20, 30]]]
    finally:
        vision.set_image_backend("pil")


def test_cached_weights_are_found_by_their_address(monkeypatch, tmp_path):
    monkeypatch.setattr(download, "WEIGHTS_HOME", str(tmp_path))
    monkeypatch.delattr(download, "fetch")
    Path("net.pdparams").write_bytes(b"w")
    found = download.get_weights_path_from_url("http://localhost/net.pdparams", hashlib.md5(b"w").hexdigest())
    assert found == str(tmp_path / "net.pdparams")


@pytest.fixture
def local(monkeypatch):
    """Each dataset finds its files in the working folder, under their published names."""
    for module in flowers, imdb, mnist:
        monkeypatch.setattr(module, "download", lambda url, *rest: url.rpartition("/")[2])
    monkeypatch.setattr(cifar, "locate", lambda path, url, *rest: url.rpartition("/")[2])


def test_mnist(local):
    for stem, label in ("train", 7), ("t10k", 2):
        images, labels = np.array([0x803, 1, 1, 2], ">u4").tobytes(), np.array([0x801, 1], ">u4").tobytes()
        Path(f"{stem}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images + b"\x00\xff"))
        Path(f"{stem}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels + bytes([label])))
    samples = [(image.tolist(), label) for split in (mnist.train, mnist.test) for image, label in split()()]
    assert samples == [([-1, 1], 7), ([-1, 1], 2)]


def test_cifar(local):
    def batch(key, label):
        return pickle.dumps({b"data": np.array([[0, 255]], "uint8"), key: [label]})

    write_tar("cifar-10-python.tar.gz", {"c/data_batch_1": batch(b"labels", 1), "c/test_batch": batch(b"labels", 2)})
    write_tar("cifar-100-python.tar.gz", {"c/train": batch(b"fine_labels", 3), "c/test": batch(b"fine_labels", 4)})
    splits = cifar.train10, cifar.test10, cifar.train100, cifar.test100
    samples = [(image.tolist(), label) for split in splits for image, label in split()()]
    assert samples == [([0, 1], label) for label in (1, 2, 3, 4)]


def test_the_validation_flowers(local):
    write_tar("102flowers.tgz", {"jpg/image_00001.jpg": b"one", "jpg/image_00002.jpg": b"two"})
    savemat("imagelabels.mat", {"labels": [[7, 102]]})
    savemat("setid.mat", {"valid": [[2]]})
    assert list(flowers.valid(tuple)()) == [(b"two", 101)]


def test_the_test_reviews_keep_common_words(local):
    reviews = {"aclImdb/train/pos/0.txt": b"film " * 150 + b"bad " * 149, "aclImdb/test/neg/0.txt": b"Bad film."}
    write_tar("imdb%2FaclImdb_v1.tar.gz", reviews)
    ids = imdb.word_dict()
    assert ids == {b"film": 0, "<unk>": 1} and list(imdb.test(ids)()) == [([1, 0], 1)]
