import os
import subprocess
import sys
from pathlib import Path

import pytest

import dualmode as paddle


@pytest.mark.parametrize(
    ("name", "marks"),
    [("several_devices", ""), ("meshes", "not slow"), pytest.param("meshes", "slow", marks=pytest.mark.slow)],
)
def test_with_four_cpu_devices(name, marks):
    """The number of devices is fixed when JAX starts, so these tests have a process of their own."""
    script = Path(__file__).parent / "scripts" / f"{name}.py"
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "-m", marks, script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0 and " passed" in done.stdout and "skipped" not in done.stdout, done.stdout[-6000:]


def test_an_absent_device_is_refused():
    for place in (lambda: paddle.set_device("gpu:63"), lambda: paddle.to_tensor(1, place=paddle.CUDAPlace(63))):
        with pytest.raises(ValueError, match="cuda12"):
            place()


def test_the_matmul_precision_is_checked():
    paddle.set_flags({"FLAGS_matmul_precision": "tensorfloat32"})
    with pytest.raises(ValueError, match="'float32', 'tensorfloat32' or 'bfloat16'"):
        paddle.set_flags({"FLAGS_matmul_precision": "fast"})
