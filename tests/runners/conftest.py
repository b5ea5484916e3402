import os

import pytest

from onnx_conformance.workers.environments import missing_prerequisite
from onnx_conformance.workers.runners import resolve_all


@pytest.fixture
def expect(cli):
    """Runs cases on a built-in runner. Each has a status, and after a colon perhaps words of its message."""

    def check(runner, expected, python=None):
        missing = missing_prerequisite(resolve_all([runner], python=python)[0])
        if missing and os.environ.get("CI") != "true":
            pytest.skip(f"{runner} cannot run: {missing}")
        rows = cli.run(*expected, "--runner", runner, "--jobs", 1, *(["--python", python] if python else []))
        found = {}
        for case, outcome in expected.items():
            row, words = rows.get((case, runner)), outcome.partition(": ")[2]
            if row is None:
                found[case] = "no row"
            elif outcome.partition(": ")[0] == row.status and words in row.message:
                found[case] = outcome
            else:
                found[case] = f"{row.status}: {row.message}"
        assert found == expected

    return check
