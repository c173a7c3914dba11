"""`pytest --require-public-calls` fails if a public function or class is called by no test.

Each process that runs tests adds the names that it sees called to one file, which the environment names. So xdist's
workers count, as do a pytest that a test starts and any other process that calls `record`.
"""

import functools
import os
import tempfile
from pathlib import Path

import pytest

from tests.public_calls import names, traps

LOG_VARIABLE = "DUALMODE_PUBLIC_CALLS"
#: These run what the manual shows, which is no independent check of a value.
UNCOUNTED_FILES = ("test_docs.py", "test_docstrings.py")


@functools.cache
def record():
    """Start to log this process's public calls, if the run asks for that."""
    if not (log := os.environ.get(LOG_VARIABLE)):
        return None
    file = os.open(log, os.O_WRONLY | os.O_APPEND)
    return traps.Watcher(names.public_callables(), lambda name: os.write(file, f"{name}\n".encode()))


def pytest_addoption(parser):
    parser.addoption("--require-public-calls", action="store_true", help="fail if a public name is never called")


def pytest_configure(config):
    if config.getoption("require_public_calls") and not hasattr(config, "workerinput"):
        file, log = tempfile.mkstemp(prefix="public-calls-")
        os.close(file)
        os.environ[LOG_VARIABLE] = log
        config.add_cleanup(Path(log).unlink)
        config.pluginmanager.register(_Verdict(Path(log)))


@pytest.hookimpl(tryfirst=True)
def pytest_collection():
    record()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    watcher = record()
    if watcher is None or not (item.get_closest_marker("slow") or item.path.name in UNCOUNTED_FILES):
        return (yield)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(watcher, "is_counting", False)
        patch.delenv(LOG_VARIABLE)
        return (yield)


class _Verdict:
    def __init__(self, log):
        self._log, self._required, self._uncalled = log, set(), []

    def pytest_sessionfinish(self, session):
        watched = {name for name, value in names.public_callables().items() if traps.entries(value)}
        self._required = watched - names.EXEMPT.keys()
        self._uncalled = sorted(self._required - set(self._log.read_text().split()))
        if self._uncalled and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        if not self._uncalled:
            terminalreporter.line(f"All {len(self._required)} public functions and classes were called.")
            return
        terminalreporter.section(f"FAILED: no test calls {len(self._uncalled)} public names", red=True)
        terminalreporter.line("\n".join(self._uncalled))
        terminalreporter.line("Test each one's values, or give a reason in EXEMPT of tests/public_calls/names.py.")
