"""A Predictor's memory as ever new input shapes arrive, none of which padding can merge."""

import argparse
import tempfile

import numpy as np
import psutil

import dualmode as paddle
from dualmode import nn
from dualmode.inference import Config, Predictor


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=int, default=2000)
    parser.add_argument("--engine", choices=["auto", "onnxruntime", "xla"], default="auto")
    options = parser.parse_args()
    count = options.shapes
    paddle.set_flags({"FLAGS_compile_cache": False})
    net = nn.Sequential(
        nn.Conv2D(3, 8, 3), nn.BatchNorm2D(8), nn.ReLU(), nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(8, 4)
    )
    with tempfile.TemporaryDirectory() as folder:
        paddle.jit.save(net, f"{folder}/model", [paddle.static.InputSpec([None, 3, None, None])])
        config = Config(f"{folder}/model")
        config.set_engine(options.engine)
        predictor = Predictor(config)
    memory = []
    for done, at in enumerate(np.random.default_rng(0).permutation(count), 1):
        predictor(np.ones((1, 3, 8 + at // 50, 8 + at % 50), "float32"))
        if done % (count // 4) == 0:
            memory.append(psutil.Process().memory_info().rss / 2**20)
            print(f"{done:5} shapes: {memory[-1]:.0f} MiB", flush=True)
    print(f"growth after the first quarter: {memory[-1] / memory[0] - 1:.1%}, on {predictor.engine_report().engine}")


if __name__ == "__main__":
    main()
