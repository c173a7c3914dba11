"""Run the op records, the parity tests and the benchmark on the accelerator that JAX sees, and print a report."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
_DESCRIBE = "import jax; d = jax.devices()[0]; print(d.platform, f'{d.device_kind}, with JAX {jax.__version__}')"
_ENGINES = ["dualmode-eager", "dualmode-static", "dualmode-to_static", "flax-jit"]


def run(*arguments):
    """Each process takes GPU memory as it needs it, since several run at once."""
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_DEFAULT_MATMUL_PRECISION": "float32"}
    if arguments[0] == "-m":  # the tests must see JAX's own default
        del environment["JAX_DEFAULT_MATMUL_PRECISION"]
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment, capture_output=True, text=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["mlp", "resnet26", "transformer", "lstm"])
    parser.add_argument(
        "--parts", nargs="+", choices=["ops", "parity", "benchmark"], default=["ops", "parity", "benchmark"]
    )
    options = parser.parse_args()
    platform, _, device = run("-c", _DESCRIBE).stdout.strip().partition(" ")
    print(f"Device: {device}" + (". There is no accelerator, so this checks the CPU." if platform == "cpu" else ""))
    tests = "-m", "pytest", "-q", "-n", "auto", "--tb=no", "-m", "not slow"
    commands = {
        "ops": (*tests, "tests/ops"),
        "parity": (*tests, "tests/parity"),
        "benchmark": (
            "benchmarks/suite/compare.py",
            "--parts",
            "training",
            "--models",
            *options.models,
            "--engines",
            *_ENGINES,
        ),
    }
    failed = False
    for part in options.parts:
        done = run(*commands[part])
        failed |= bool(done.returncode)
        lines = [line for line in done.stdout.splitlines() if line and not line.endswith("%]")]
        print(f"\n{part}: {'FAILED' if done.returncode else 'passed'}", *lines[-40:], sep="\n  ", flush=True)
        print(done.stderr[-2000:] * bool(done.returncode), end="")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
