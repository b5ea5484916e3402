"""Makes `pytest suites` run the cases that are declared here, against each runner's own expectations."""

from pathlib import Path

import pytest

from onnx_conformance.pytest_plugin import activate


def pytest_configure(config: pytest.Config) -> None:
    here = Path(__file__).resolve().parent
    if any(Path(argument).resolve().is_relative_to(here) for argument in config.args):
        activate(config, here)
