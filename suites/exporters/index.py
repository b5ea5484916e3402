"""index.json: the names of the programs that come from the frameworks' own lists, so that listing needs no framework.

To regenerate it, name a runner whose environment has PyTorch and one that has skl2onnx, or either alone:

    python -m onnx_conformance.suites.exporters.index RUNNER...
"""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from onnx_conformance.cases.scripts import joined
from onnx_conformance.errors import InputError, StartError
from onnx_conformance.workers.environments import prepare
from onnx_conformance.workers.runners import Runner, resolve

from .writing import prelude

_PATH = Path(__file__).with_name("index.json")
_SURVEYS = {"torch": ("in_torch", "opinfo", "survey_torch"), "sklearn": ("survey_sklearn",)}


@cache
def index() -> dict[str, dict[str, Any]]:
    """For each framework, what is known of each source operation."""
    return json.loads(_PATH.read_bytes())


def survey(runner: Runner) -> dict[str, dict[str, Any]]:
    """The parts of the index that the runner's environment can make."""
    frameworks = [name for name in runner.settings.exporter.frameworks if name in _SURVEYS]
    if not frameworks:
        raise InputError(
            f"The index lists programs for {' and '.join(_SURVEYS)}, and {runner.name} has neither."
        )
    launch, parts = prepare(runner), {}
    for framework in frameworks:
        with TemporaryDirectory() as folder:
            Path(folder, "survey.py").write_text(joined(*map(prelude, _SURVEYS[framework])), encoding="utf-8")
            command = [launch.command[0], "survey.py"]
            printed = subprocess.check_output(command, cwd=folder, env=launch.variables, text=True)
        parts[framework] = json.loads(printed.splitlines()[-1])
    return parts


def _text(parts: dict[str, dict[str, Any]]) -> str:
    """An operation to a line, so that a new release makes a readable difference."""
    lines = {
        framework: ",\n".join(f"{json.dumps(name)}: {json.dumps(entries[name])}" for name in sorted(entries))
        for framework, entries in sorted(parts.items())
    }
    return "{" + ",\n".join(f'"{framework}": {{\n{body}\n}}' for framework, body in lines.items()) + "}\n"


def main(names: list[str]) -> None:
    parts = index() if _PATH.exists() else {}
    try:
        for name in names or sys.exit(__doc__):
            parts |= survey(resolve(name))
    except (InputError, StartError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
    _PATH.write_text(_text(parts), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
