"""Every example runs. Each checks its own result, or is checked here."""

import json
import re
import runpy
import socket
import subprocess
import sys
import threading
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.special import erf, softmax

import dualmode as paddle
from dualmode.inference import Predictor

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    def printed_by(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        monkeypatch.syspath_prepend((EXAMPLES / name).parent)
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return printed_by


def percentages(text):
    return [float(each) for each in re.findall(r"([\d.]+)%", text)]


def test_no_example_is_left_out():
    names = [file.relative_to(EXAMPLES).as_posix() for file in EXAMPLES.rglob("*.py")]
    assert names and [name for name in names if f'"{name}"' not in Path(__file__).read_text()] == []


def test_the_digits_are_split_and_scaled():
    (images, labels), (unseen, answers) = runpy.run_path(str(EXAMPLES / "mnist/digits.py"))["load_digits"]()
    assert (images.shape, unseen.shape, images.min(), images.max()) == ((4000, 1, 28, 28), (1000, 1, 28, 28), 0, 1)
    assert np.bincount([*labels, *answers]).tolist() == [500] * 10


def test_a_cnn_is_trained_served_and_fine_tuned(run):
    run("mnist/train.py", "digits")
    assert percentages(run("mnist/serve.py", "digits"))[0] >= 95
    assert percentages(run("mnist/fine_tune.py", "digits", "1"))[0] >= 95


def test_float16_tracks_float32(run):
    assert percentages(run("resnet_fp16.py", "2"))[0] < 5


def test_the_greedy_decoder_counts_down(run):
    assert "[[2, 1, 0]]" in run("greedy_decoder.py", "decoder")


def test_two_experts_learn_the_digits(run):
    assert float(re.search(r"test: loss ([\d.]+)", run("ifelse_mnist.py"))[1]) < 1


def test_flax_trains_in_both_directions(run):
    first, second = percentages(run("mnist/with_flax.py"))
    assert min(first, second) > 90


def test_two_trainers_learn_the_digits(on_the_cpu):
    command = [sys.executable, "-m", "dualmode", "launch", "-n", "2", EXAMPLES / "mnist/data_parallel.py", "."]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert min(percentages(done.stdout)) > 90


def test_a_small_sentence_encoder_is_served_at_any_batch_and_length():
    bert = runpy.run_path(str(EXAMPLES / "embeddings/bert.py"))
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    tables = {"vocab_size": 20, "max_position_embeddings": 16, "type_vocab_size": 2}
    net = bert["SentenceEncoder"]({**sizes, **tables, "hidden_act": "gelu", "layer_norm_eps": 1e-12})
    bert["save"](net, "model", "{}")
    ids = np.array([[3, 7, 0, 0, 0], [4, 5, 6, 9, 2], [8, 0, 0, 0, 0]])
    served = Predictor("model")(ids, np.sign(ids))
    alone = net(paddle.to_tensor(ids[:1, :2]), paddle.ones([1, 2], "int64"))
    np.testing.assert_allclose(served[:1], alone, atol=1e-5)


def published_bert():
    """Random weights for one layer of width 4, with the names and layouts of Hugging Face's checkpoints."""
    layer, random = "encoder.layer.0.", np.random.default_rng(0)
    shapes = {f"embeddings.{table}_embeddings": (16, 4) for table in ("word", "position", "token_type")}
    shapes |= {f"{layer}attention.{part}": (4, 4) for part in ("self.query", "self.key", "self.value", "output.dense")}
    shapes |= {f"{layer}intermediate.dense": (8, 4), f"{layer}output.dense": (4, 8)}
    shapes |= {f"{part}.LayerNorm": (4,) for part in ("embeddings", f"{layer}attention.output", f"{layer}output")}
    weights = {f"{name}.weight": random.normal(size=shape) for name, shape in shapes.items()}
    weights |= {f"{name}.bias": random.normal(size=shape[0]) for name, shape in shapes.items() if "_emb" not in name}
    return {name: array.astype("float32") for name, array in weights.items()}


def embedded_by_numpy(weights, ids):
    weights = {name.removeprefix("encoder.layer.0."): array for name, array in weights.items()}

    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normed(x, part):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * weights[f"{part}.LayerNorm.weight"] + weights[f"{part}.LayerNorm.bias"]

    rows = {"word": ids, "position": range(len(ids)), "token_type": 0}
    x = normed(sum(weights[f"embeddings.{table}_embeddings.weight"][at] for table, at in rows.items()), "embeddings")
    query, key, value = (dense(x, f"attention.self.{part}") for part in ("query", "key", "value"))
    x = normed(x + dense(softmax(query @ key.T / 2, 1) @ value, "attention.output.dense"), "attention.output")
    wide = dense(x, "intermediate.dense")
    total = normed(x + dense(wide * (1 + erf(wide / 2**0.5)) / 2, "output.dense"), "output").sum(0)
    return total / np.linalg.norm(total)


def test_the_service_converts_a_checkpoint_and_answers_over_http(run, monkeypatch):
    hub, tokenizers, uvicorn, _ = map(pytest.importorskip, ("huggingface_hub", "tokenizers", "uvicorn", "fastapi"))
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "a": 1, "b": 2, "c": 3}, "?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.enable_truncation(8)
    tokenizer.save("tokenizer.json")
    save_file(weights := published_bert(), "model.safetensors")
    sizes = {"hidden_size": 4, "intermediate_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
    tables = {"vocab_size": 16, "max_position_embeddings": 16, "type_vocab_size": 16}
    Path("config.json").write_text(json.dumps({**sizes, **tables, "hidden_act": "gelu", "layer_norm_eps": 1e-12}))
    monkeypatch.setattr(hub, "hf_hub_download", lambda repository, name: name)
    servers = []  # served below instead, on a free port and in a thread that can be stopped
    monkeypatch.setattr(
        uvicorn, "run", lambda app, **options: servers.append(uvicorn.Server(uvicorn.Config(app, log_config=None)))
    )
    run("embeddings/service.py", "--model", "model")

    def post(texts):
        connection = HTTPConnection(*listener.getsockname(), timeout=60)
        connection.request("POST", "/embed", json.dumps({"texts": texts}), {"content-type": "application/json"})
        with connection.getresponse() as reply:
            answer = reply.status, json.load(reply)
        connection.close()
        return answer

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (serving := threading.Thread(target=servers[0].run, args=([listener],))).start()
        try:
            (status, body), (refusal, _) = post(["c a b", "b"]), post([])
        finally:
            servers[0].should_exit = True
            serving.join()
    assert (status, refusal) == (200, 422)
    expected = [embedded_by_numpy(weights, ids) for ids in ([3, 1, 2], [2])]
    np.testing.assert_allclose(body["embeddings"], expected, atol=1e-4)
