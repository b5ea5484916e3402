"""The pytest plugin. pytest loads this in every session, so until it is asked for it imports next to nothing."""

import tomllib
from argparse import SUPPRESS
from pathlib import Path

import pytest

from onnx_conformance.locations import TABLE, project_file

DEFAULT_EXPECTATIONS = "onnx-expectations.toml"
_ASKING = (
    "alone",
    "runner",
    "backend",
    "select",
    "profile",
    "cases",
    "expectations",
    "update_expectations",
    "exclude",
    "operators",
    "types",
    "opsets",
    "precision",
    "search",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("onnx-conformance", "ONNX conformance").addoption
    add(
        "--onnx-runner", action="append", default=[], metavar="R", help="a built-in runner or a runner folder"
    )
    add(
        "--onnx-backend",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module that implements onnx.backend",
    )
    add(
        "--onnx-select",
        action="append",
        default=[],
        metavar="QUERY",
        help="the cases to run, such as Conv/float16",
    )
    add(
        "--onnx-profile",
        choices=["smoke", "core", "full"],
        help="smoke by default, or full with --onnx-select",
    )
    add("--onnx-exclude", action="append", default=[], metavar="QUERY", help="the cases to leave out")
    add("--onnx-operators", action="append", metavar="Add,Conv", help="only cases with no other operators")
    add(
        "--onnx-types", action="append", metavar="float32,int64", help="only cases with no other tensor types"
    )
    add(
        "--onnx-opsets",
        metavar="13-21",
        help="only cases that one of these opsets can express, stamped with it",
    )
    add(
        "--onnx-precision",
        metavar="tf32|bfloat16|float16",
        help="judge float32 by the bounds of this arithmetic",
    )
    add(
        "--onnx-search",
        type=int,
        metavar="N",
        help="look for bugs with N generated models, in place of the cases",
    )
    add("--onnx-seed", type=int, default=0, metavar="S", help="the seed of that search (default 0)")
    add("--onnx-python", metavar="PATH", help="the interpreter that has the backend installed")
    add("--onnx-cases", metavar="DIR", help="ONNX test folders to run in place of the suites")
    add(
        "--onnx-timeout",
        type=float,
        default=60.0,
        metavar="SECONDS",
        help="the time limit of a case (default 60)",
    )
    add(
        "--onnx-expectations",
        metavar="FILE",
        help=f"the known failures (default {DEFAULT_EXPECTATIONS}, if it exists)",
    )
    add("--onnx-update-expectations", action="store_true", help="rewrite the known failures to fit this run")
    add("--onnx-alone", action="store_true", help=SUPPRESS)  # `onnx-conformance pytest` gives it.


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    if any(config.getoption(f"onnx_{name}") for name in _ASKING) or _project_asks(config):
        activate(config)


def _project_asks(config: pytest.Config) -> bool:
    """A project that has our table has the cases among its tests, unless the user names some tests by their paths."""
    path = project_file(config.rootpath)
    if path is None or config.args_source is pytest.Config.ArgsSource.ARGS:
        return False
    return TABLE in tomllib.loads(path.read_text("utf-8-sig")).get("tool", {})


def activate(config: pytest.Config, suites: Path | None = None) -> None:
    """Add the conformance cases to a session. Arguments below `suites` select the cases that they declare."""
    if config.pluginmanager.has_plugin("onnx-conformance-cases") or config.getoption("help"):
        return
    from onnx_conformance.errors import InputError
    from onnx_conformance.pytest_plugin.session import Conformance

    try:
        config.pluginmanager.register(Conformance(config, suites), "onnx-conformance-cases")
    except InputError as error:
        raise pytest.UsageError(str(error)) from None
