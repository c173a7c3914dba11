import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text()]


def as_python(language, block):
    if language == "python":
        return block
    commands = [shlex.split(line)[1:] for line in block.splitlines() if line.startswith("dualmode convert ")]
    return "".join(f"import dualmode.cli\nassert dualmode.cli.main({command!r}) == 0\n" for command in commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_in_the_docs_runs(page):
    blocks = re.findall(r"```(python|sh)\n(.*?)```", page.read_text(), re.DOTALL)
    Path("page.py").write_text("\n".join(as_python(*each) for each in blocks))
    if "JAX_NUM_CPU_DEVICES=4" not in page.read_text():
        runpy.run_path("page.py")
        return
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run([sys.executable, "page.py"], env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-3000:]
