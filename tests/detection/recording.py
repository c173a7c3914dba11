"""Record what Paddle 1.8.5 gives for the cases and RetinaNet. There, run `python -m tests.detection.recording`."""

import pathlib

import numpy as np

from tests.detection import layer_cases, retinanet

RECORDED = pathlib.Path(__file__).with_name("paddle_1_8_5.npz")

if __name__ == "__main__":
    from paddle import fluid

    results = {name: layer_cases.run(fluid, name) for name in layer_cases.CASES}
    results["retinanet"] = retinanet.train_and_detect(fluid)[0]
    np.savez_compressed(RECORDED, **{f"{name}:{key}": each[key] for name, each in results.items() for key in each})
