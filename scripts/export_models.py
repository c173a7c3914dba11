"""Export the benchmark's models and PP-OCR's to ONNX, and compare at sizes that the export did not see.

python -m scripts.export_models ../shared/paddle-files/ppocr
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import dualmode as paddle
from dualmode.formats.onnx.running import Session

sys.path.insert(0, str(Path(__file__).parent.parent / "benchmarks" / "suite"))
from models import WORKLOADS
from paddle_kit import Kit

TOLERANCE = 1e-4
#: Another sample's shape, for the models that take one.
OTHER_SAMPLES = {"resnet26": (3, 75, 50), "se_resnext26": (3, 75, 50), "mobilenet": (3, 75, 50), "lstm": (13, 128)}


def gap(source, specs, pairs):
    with tempfile.TemporaryDirectory() as folder:
        paddle.onnx.export(source, f"{folder}/model", specs)
        session = Session(Path(folder, "model.onnx"))
    return max(np.abs(session([x])[0] - y).max() / np.abs(y).max() for x, y in pairs)


def gaps(ppocr):
    for name, workload in WORKLOADS.items():
        net, sample = workload.build(Kit(paddle, 0.0)), OTHER_SAMPLES.get(name, workload.sample)
        net.eval()
        shape = [size if size == other else None for size, other in zip(workload.sample, sample, strict=True)]
        spec = paddle.static.InputSpec([None, *shape], "int64" if workload.words else "float32", "x")
        inputs = [workload.data(0, batch, sample)[0] for batch in (1, 5)]
        yield name, gap(net, [spec], [(x, net(paddle.to_tensor(x)).numpy()) for x in inputs])
    for folder in sorted(ppocr.iterdir()):
        recorded = np.load(folder / "expected.npz")  # by real Paddle
        yield folder.name, gap(folder, None, [(recorded[f"run{at}/in0"], recorded[f"run{at}/out0"]) for at in (0, 1)])


def main(ppocr):
    worst = 0
    for name, found in gaps(Path(ppocr)):
        print(f"{name:18} {found:.1e} of the largest result", flush=True)
        worst = max(worst, found)
    return int(not worst <= TOLERANCE)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
