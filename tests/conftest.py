import os
import signal
import subprocess
import sys
from dataclasses import replace
from textwrap import indent
from types import SimpleNamespace

import pytest

from onnx_conformance.analysis.table import load
from onnx_conformance.cases import cache
from onnx_conformance.results.headers import Header
from onnx_conformance.results.journal import FORMAT, JournalWriter, stem
from onnx_conformance.workers import telemetry

telemetry.switch_off()  # Tests import onnxruntime too.
os.environ[cache.LIMIT] = "0"  # Tests change the oracle in memory, which no fingerprint shows.

pytest_plugins = ["pytester"]


def pytest_addoption(parser):
    parser.addoption(
        "--slow", action="store_true", help="also run the slow tests, and check the full profile"
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        slow = [item for item in items if item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]


class Cli:
    """The installed command, run in a folder of the test's own."""

    def __init__(self, cwd):
        self.cwd = cwd
        self.variables = dict(os.environ)

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "onnx_conformance", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A shell starts a background job with Ctrl-C ignored, and children inherit that.
        options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        return subprocess.Popen(command, cwd=self.cwd, env=self.variables, **pipes, **options)

    def __call__(self, *arguments, status=0):
        process = self.start(*arguments)
        out, err = process.communicate(timeout=900)
        assert process.returncode == status, out + err
        assert "Traceback" not in err
        return SimpleNamespace(out=out, err=err)

    def run(self, *arguments, out="out", status=0):
        """The rows of a run, by case and runner."""
        self("run", *arguments, "--out", out, "--no-site", status=status)
        return self.rows(out)

    def rows(self, out="out"):
        return {(row.case, row.runner): row for row in load([self.cwd / out]).table.itertuples(index=False)}


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.fixture(scope="module")
def module_cli(tmp_path_factory):
    return Cli(tmp_path_factory.mktemp("module"))


FAULTY_ADAPTER = """
import ctypes, os, signal, sys, time
import numpy as np
import onnxruntime

hoard = []

def versions():
    return {{"faulty": "1.0"}}

def declines(error):
    return isinstance(error, NotImplementedError)

def load(model):
    session = onnxruntime.InferenceSession(model)

    def run(feeds):
        outputs = session.run(None, feeds)
        if {when}:
{fault}
        return outputs

    return run
"""


@pytest.fixture
def faulty(tmp_path):
    """Makes a runner folder: the real onnxruntime, with a fault that strikes on Neg unless told otherwise."""

    def make(fault, when="b'Neg' in model", name="faulty"):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        (folder / "runner.toml").write_text(f'name = "{name}"\nrole = "runtime"\n')
        (folder / "adapter.py").write_text(FAULTY_ADAPTER.format(when=when, fault=indent(fault, " " * 12)))
        return folder

    return make


@pytest.fixture
def write_journal(tmp_path):
    """Writes a journal of the given rows, which are also its plan unless `cases` is given."""

    def write(rows, runner="backend", folder="run", **changes):
        header = Header(
            format=FORMAT,
            started="2026-01-01T00:00:00+00:00",
            suite="0.1.0",
            onnx="1.24.0",
            machine={},
            runner=runner,
            role="runtime",
            ranked=True,
            versions={runner: "1.0"},
            options={},
            problem="",
            profile="core",
            queries=[],
            shard="",
            cases=[row.case for row in rows],
        )
        (tmp_path / folder).mkdir(exist_ok=True)
        header = replace(header, **changes)
        JournalWriter(tmp_path / folder / stem(runner, header.shard), header, rows).close()
        return tmp_path / folder

    return write
