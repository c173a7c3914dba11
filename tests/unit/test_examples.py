"""The examples that are quick. Each checks its own result, or is checked here."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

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


def test_the_greedy_decoder_counts_down(run):
    assert "[[2, 1, 0]]" in run("greedy_decoder.py", "decoder")


def test_two_experts_learn_the_digits(run):
    assert float(re.search(r"test: loss ([\d.]+)", run("ifelse_mnist.py"))[1]) < 1


def test_flax_trains_in_both_directions(run):
    first, second = percentages(run("mnist/with_flax.py"))
    assert min(first, second) > 90


def test_two_trainers_learn_the_digits(on_the_cpu):
    command = [sys.executable, "-m", "dualmode", "launch", "-n", "2", EXAMPLES / "mnist" / "data_parallel.py", "."]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert min(percentages(done.stdout)) > 90


def test_a_small_sentence_encoder_is_served_at_any_batch_and_length():
    bert = runpy.run_path(str(EXAMPLES / "embeddings" / "bert.py"))
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    tables = {"vocab_size": 20, "max_position_embeddings": 16, "type_vocab_size": 2}
    net = bert["SentenceEncoder"]({**sizes, **tables, "hidden_act": "gelu", "layer_norm_eps": 1e-12})
    bert["save"](net, "model", "{}")
    ids = np.array([[3, 7, 0, 0, 0], [4, 5, 6, 9, 2], [8, 0, 0, 0, 0]])
    served = Predictor("model")(ids, np.sign(ids))
    alone = net(paddle.to_tensor(ids[:1, :2]), paddle.ones([1, 2], "int64"))
    np.testing.assert_allclose(served[:1], alone, atol=1e-5)
