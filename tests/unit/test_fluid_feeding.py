"""Readers, feeders, loaders, and datasets read from small files in their real formats."""

import io
import itertools
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

import dualmode as paddle
from dualmode import fluid, reader
from dualmode.dataset import flowers, imdb, imikolov, uci_housing
from dualmode.fluid import layers as L


def failing():
    yield 1
    raise KeyError("bad sample")


@pytest.mark.parametrize("wrapped", [reader.buffered(failing, 2), reader.xmap_readers(abs, failing, 2, 2)])
def test_an_error_in_a_reader_reaches_the_caller(wrapped):
    with pytest.raises(KeyError, match="bad sample"):
        list(wrapped())


def test_leaving_a_buffered_reader_ends_its_thread():
    before, samples = set(threading.enumerate()), reader.buffered(itertools.count, 2)()
    assert next(samples) == 0
    (thread,) = set(threading.enumerate()) - before
    samples.close()
    thread.join(10)
    assert not thread.is_alive()


def test_composed_readers_must_be_aligned():
    readers = (lambda: [(1, 2), (3, 4)]), (lambda: [5])
    assert list(reader.compose(*readers, check_alignment=False)()) == [(1, 2, 5)]
    with pytest.raises(reader.ComposeNotAligned):
        list(reader.compose(*readers)())


def test_sequences_are_fed_with_their_lengths():
    paddle.enable_static()
    words = L.data("words", [1], lod_level=1)
    total = L.sequence_pool(words, "sum")
    loader = fluid.io.DataLoader.from_generator([words], 2)
    (feed,) = loader.set_sample_list_generator(lambda: [[([1, 2],), ([3, 4, 5],)]])
    assert feed[0]["words"].recursive_sequence_lengths() == [[2, 3]]
    assert fluid.Executor().run(feed=feed * 2, fetch_list=[total])[0].ravel().tolist() == [3, 12, 3, 12]


def test_a_program_trains_from_files_of_slots():
    paddle.enable_static()
    x, ids = L.data("x", [2]), L.data("ids", [1], dtype="int64", lod_level=1)
    total = L.create_global_var([1], 0.0, "float32", persistable=True, name="total")
    L.assign(total + L.reduce_sum(x * L.sequence_pool(L.cast(ids, "float32"), "sum")), total)
    Path("part").write_text("2 0.5 1.5 1 3\n# skipped\n2 1 2 2 4 6\n2 1 0 1 7\n")
    dataset, executor = fluid.DatasetFactory().create_dataset("InMemoryDataset"), fluid.Executor()
    dataset.set_use_var([x, ids])
    dataset.set_filelist(["part"])
    dataset.set_batch_size(2)
    with pytest.raises(ValueError, match="Line 2 from part"):
        dataset.load_into_memory()
    dataset.set_pipe_command("grep -v skipped")
    dataset.load_into_memory()
    dataset.local_shuffle()
    executor.run(fluid.default_startup_program())
    executor.train_from_dataset(dataset=dataset)
    assert np.array(fluid.global_scope().find_var("total").get_tensor()) == 43


@pytest.fixture
def local(monkeypatch):
    """Each dataset finds its files in the working folder, under their published names."""
    for module in (flowers, imdb, imikolov, uci_housing):
        monkeypatch.setattr(module, "download", lambda url, *rest: url.rpartition("/")[2])


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def test_housing_is_scaled_and_split(local):
    np.savetxt("housing.data", np.arange(70).reshape(5, 14), "%7.2f")
    [(features, price)] = uci_housing.test()()
    assert len(list(uci_housing.train()())) == 4 and features.tolist() == [0.5] * 13 and price.tolist() == [69]


def test_flowers_are_cropped_to_centred_bgr(local):
    Image.new("RGB", (30, 20), (250, 0, 0)).save(jpeg := io.BytesIO(), "JPEG")
    write_tar("102flowers.tgz", {f"jpg/image_{number:05d}.jpg": jpeg.getvalue() for number in (1, 2, 3)})
    savemat("imagelabels.mat", {"labels": np.array([[7, 102, 1]], "uint8")})
    savemat("setid.mat", {"tstid": [[1, 3]], "trnid": [[2]]})
    assert [label for _, label in itertools.islice(flowers.train(use_xmap=False, cycle=True)(), 3)] == [6, 0, 6]
    [(image, label)] = flowers.test()()
    assert (label, image.dtype) == (101, "float32")
    np.testing.assert_allclose(image.reshape(3, 224 * 224).mean(1), [-103.94, -116.78, 126.32], atol=3)


def test_reviews_become_word_ids(local):
    write_tar(
        "imdb%2FaclImdb_v1.tar.gz", {"aclImdb/train/neg/0.txt": b"Bad film.", "aclImdb/train/pos/0.txt": b"Film!\n"}
    )
    ids = imdb.build_dict(".*", 1)
    assert ids == {b"film": 0, "<unk>": 1} and list(imdb.train(ids)()) == [([0], 0), ([1, 0], 1)]


def test_the_treebank_gives_ngrams_or_sentences(local):
    texts = {
        f"./simple-examples/data/ptb.{split}.txt": text for split, text in (("train", b" a b \n"), ("valid", b"a\n"))
    }
    write_tar("imikolov%2Fsimple-examples.tgz", texts)
    ids = imikolov.build_dict(1)
    assert ids == {"<e>": 0, "<s>": 1, b"a": 2, "<unk>": 3}
    assert list(imikolov.train(ids, 3)()) == [(1, 2, 3), (2, 3, 0)]
    assert list(imikolov.test(ids, -1, imikolov.DataType.SEQ)()) == [([1, 2], [2, 0])]
