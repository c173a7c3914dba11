import functools
import gzip
import hashlib
import http.server
import io
import os
import pickle
import tarfile
import threading
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dualmode as paddle
from dualmode.dataset import common
from dualmode.errors import FileFormatError
from dualmode.utils.download import get_path_from_url
from dualmode.vision import datasets, models, transforms

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), "uint8")
DIGITS = np.random.default_rng(1).integers(0, 256, (3, 28, 28), "uint8")
#: The number of parameters in each of Paddle 3.3.1's models.
SIZES = {
    "densenet121": 8062504,
    "LeNet": 61610,
    "resnet18": 11699112,
    "resnext50_32x4d": 25097128,
    "mobilenet_v1": 4253864,
    "mobilenet_v2": 3538984,
    "mobilenet_v3_small": 2554968,
    "shufflenet_v2_x0_5": 1374744,
    "squeezenet1_1": 1235496,
}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder, and its address on a loopback server."""
    folder = tmp_path / "served"
    folder.mkdir()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path / "cache"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def write_idx(path, array):
    path.write_bytes(gzip.compress(np.array([0x800 + array.ndim, *array.shape], ">u4").tobytes() + array.tobytes()))
    return hashlib.md5(path.read_bytes()).hexdigest()


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.FashionMNIST])
def test_mnist_is_downloaded_once(kind, served, monkeypatch, capsys):
    folder, url = served
    files = {"t10k-images-idx3-ubyte.gz": DIGITS, "t10k-labels-idx1-ubyte.gz": np.array([7, 2, 1], "uint8")}
    monkeypatch.setattr(kind, "URL_PREFIX", url)
    monkeypatch.setattr(kind, "MD5_SUMS", {"test": [write_idx(folder / name, each) for name, each in files.items()]})
    with pytest.raises(FileNotFoundError, match="download=True"):
        kind(mode="test", download=False)
    image, label = kind(mode="test")[1]
    np.testing.assert_array_equal(image, DIGITS[1])
    assert label.tolist() == [2] and "100%" in capsys.readouterr().err
    assert len(kind(mode="test")) == 3 and "GET" not in capsys.readouterr().err


def test_a_wrong_checksum_leaves_no_file(served):
    folder, url = served
    (folder / "weights").write_text("damaged")
    with pytest.raises(RuntimeError, match="MD5"):
        get_path_from_url(url + "weights", "here", "0" * 32)
    assert not list(Path("here").glob("*"))


def test_an_archive_is_unpacked_only_inside_its_folder(served):
    folder, url = served
    write_tar(folder / "good.tgz", {"top/a.txt": b"a"})
    write_tar(folder / "bad.tgz", {"../outside.txt": b"a"})
    assert Path(get_path_from_url(url + "good.tgz", "here"), "a.txt").read_text() == "a"
    with pytest.raises(ValueError, match="outside"):
        get_path_from_url(url + "bad.tgz", "here")
    assert not os.path.exists("outside.txt")


def test_cifar_is_read_from_its_archive():
    rows = np.random.default_rng(0).integers(0, 256, (2, 3072), "uint8")
    write_tar("cifar.tgz", {"cifar-10-batches-py/data_batch_1": pickle.dumps({b"data": rows, b"labels": [4, 9]})})
    image, label = datasets.Cifar10("cifar.tgz")[1]
    np.testing.assert_array_equal(image, rows[1].reshape(3, 32, 32).transpose(1, 2, 0))
    assert label == 9
    with pytest.raises(FileFormatError, match="CIFAR-100"):
        datasets.Cifar100("cifar.tgz")


def test_folders_are_classes():
    for name in ("dog", "cat"):
        os.makedirs(f"pets/{name}")
        Image.fromarray(PIXELS).save(f"pets/{name}/a.png")
    Path("pets/cat/notes.txt").touch()
    pets = datasets.DatasetFolder("pets")
    assert (pets.classes, len(pets), pets[1][1], len(datasets.ImageFolder("pets"))) == (["cat", "dog"], 2, 1, 2)
    np.testing.assert_array_equal(pets[0][0], PIXELS)


EXPECTED = {
    "hflip": ((), PIXELS[:, ::-1]),
    "vflip": ((), PIXELS[::-1]),
    "crop": ((1, 2, 3, 4), PIXELS[1:4, 2:6]),
    "center_crop": ((4,), PIXELS[1:5, 2:6]),
    "pad": (((1, 2), 7), np.pad(PIXELS, ((2, 2), (1, 1), (0, 0)), constant_values=7)),
    "resize": ((12, "nearest"), PIXELS.repeat(2, 0).repeat(2, 1)),
    "rotate": ((90, "nearest", True), np.rot90(PIXELS)),
    "affine": ((0, (1, 0), 1, (0, 0)), np.pad(PIXELS, ((0, 0), (1, 0), (0, 0)))[:, :-1]),
    "adjust_brightness": ((0.5,), PIXELS / 2),
    "to_grayscale": ((3,), (PIXELS @ [0.299, 0.587, 0.114])[..., None].repeat(3, -1)),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_transform_treats_all_kinds_of_image_alike(name):
    (arguments, expected), function = EXPECTED[name], getattr(transforms, name)
    np.testing.assert_allclose(function(PIXELS, *arguments), expected, atol=1)
    np.testing.assert_allclose(
        function(paddle.to_tensor(PIXELS.transpose(2, 0, 1)), *arguments).numpy(), expected.transpose(2, 0, 1), atol=1
    )
    if name == "pad":  # Pillow takes a single number as the red channel
        arguments = (1, 2), (7, 7, 7)
    np.testing.assert_allclose(function(Image.fromarray(PIXELS), *arguments), expected, atol=1)


def test_a_pipeline_gives_normalised_tensors():
    steps = transforms.RandomHorizontalFlip(1.0), transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.25] * 3)
    result = transforms.Compose(steps)(Image.fromarray(PIXELS))
    np.testing.assert_allclose(result.numpy(), (PIXELS[:, ::-1].transpose(2, 0, 1) / 255 - 0.5) * 4, atol=1e-6)


@pytest.mark.parametrize("name", SIZES)
def test_a_model_has_paddles_size_and_scores_each_image(name):
    paddle.enable_static()  # a Program infers shapes without compiling or drawing weights
    net = getattr(models, name)()
    scores = net(paddle.static.data("x", [2, 1, 28, 28] if name == "LeNet" else [2, 3, 64, 64]))
    assert list(scores.shape) == [2, net.num_classes]
    assert sum(np.prod(each.shape) for each in net.parameters()) == SIZES[name]


#: The side of an image, and the scores that Paddle 3.3.1 gives it with the weights below.
RECORDED_SCORES = {
    "googlenet": (224, [[3.26402, 4.10122, -1.06992], [1.66687, 0.61032, -1.31967], [0.15969, -3.12681, 5.69383]]),
    "inception_v3": (80, [[0.00363995, -0.01223319, 0.00510124]]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RECORDED_SCORES)
def test_an_inception_model_gives_paddles_scores(name):
    (side, expected), net = RECORDED_SCORES[name], getattr(models, name)(num_classes=3)
    net.eval()
    for key, weight in net.state_dict().items():
        if weight.ndim > 1:
            drawn = np.random.default_rng(zlib.crc32(key.encode())).random(weight.shape, "float32") - 0.5
            fan = np.prod(weight.shape[1:] if weight.ndim > 2 else weight.shape[:1])
            weight.set_value((drawn * (20 / fan) ** 0.5).astype("float32"))
    scores = net(paddle.to_tensor(np.random.default_rng(0).random((1, 3, side, side), "float32")))
    np.testing.assert_allclose(np.reshape(np.array(scores), (-1, 3)), expected, rtol=2e-4)
