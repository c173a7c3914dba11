"""Run saved models on Paddle's own Predictor. This file is run by a Python that has Paddle, and not dualmode.

    python scripts/run_on_paddle.py FOLDER SECONDS_FOR_A_MODEL

Each folder in FOLDER has `model.pdmodel` and `inputs.pickle`, a list of calls. It gets `results.pickle`, which has the
outputs of each call, or its error, with IR optimisation on and then off. A model that crashes Paddle leaves
that file empty, and the next run goes on after it.
"""

import pickle
import signal
import sys
from pathlib import Path

import numpy as np
import paddle
from paddle import inference

SECONDS_FOR_A_MODEL = int(sys.argv[2])


def plain(array):
    """The two Pythons may not read each other's pickled arrays."""
    return array.dtype.name, array.shape, array.tobytes()


def answers(folder, calls, optimises):
    config = inference.Config(str(folder / "model.pdmodel"), str(folder / "model.pdiparams"))
    config.disable_glog_info()
    config.switch_ir_optim(optimises)
    try:
        predictor = inference.create_predictor(config)
    except Exception as error:
        return [str(error)] * len(calls)
    return [answer(predictor, call) for call in calls]


def answer(predictor, call):
    try:
        for name, (dtype, shape, data) in zip(predictor.get_input_names(), call):  # noqa: B905  (Python 3.9)
            predictor.get_input_handle(name).copy_from_cpu(np.frombuffer(data, dtype).reshape(shape).copy())
        predictor.run()
        return [plain(predictor.get_output_handle(name).copy_to_cpu()) for name in predictor.get_output_names()]
    except Exception as error:
        return str(error)


def main():
    paddle.disable_signal_handler()  # which can hang in a crash
    for inputs in sorted(Path(sys.argv[1]).glob("*/inputs.pickle")):
        if not (file := inputs.with_name("results.pickle")).exists():
            file.touch()
            signal.alarm(SECONDS_FOR_A_MODEL)
            calls = pickle.loads(inputs.read_bytes())
            file.write_bytes(pickle.dumps([answers(inputs.parent, calls, optimises) for optimises in (True, False)]))


if __name__ == "__main__":
    main()
