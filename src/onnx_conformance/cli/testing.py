"""The `pytest` command."""

import os

import click

# A project's conftest.py, options and tests need its own packages, which are not beside the suite.
_CASES_ALONE = (
    "--onnx-alone --noconftest -o addopts= -o required_plugins= -o filterwarnings= -o testpaths= "
    "-o strict_config=false -W ignore::pytest.PytestConfigWarning"
)


@click.command("pytest", context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def pytest_(arguments: tuple[str, ...]) -> None:
    """Run the conformance cases, and none of the project's own tests, with the suite's own pytest."""
    import pytest

    # Not among the arguments, which pytest repeats in its advice.
    os.environ["PYTEST_ADDOPTS"] = f"{_CASES_ALONE} {os.environ.get('PYTEST_ADDOPTS', '')}"
    raise SystemExit(pytest.main(list(arguments)))
