"""The templates of a reproducer, and what each of them is told about the runner."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from onnx_conformance.analysis.markdown import markdown_text
from onnx_conformance.workers.disclosure import is_public
from onnx_conformance.workers.runners import Runner
from onnx_conformance.workers.telemetry import SWITCHES_OFF

SCRIPT = "repro.py"
MISMATCH = "Mismatch in"
"""How a script starts to say that it compared and found a difference."""


@dataclass(frozen=True)
class Option:
    name: str
    value: Any
    is_public: bool

    @property
    def variable(self) -> str:
        """Where a script finds the value if it is withheld."""
        return "OPTION_" + re.sub(r"\W", "_", self.name, flags=re.ASCII).upper()

    @property
    def is_text(self) -> bool:
        return isinstance(self.value, str)


def options_of(runner: Runner) -> list[Option]:
    return [Option(name, value, is_public(runner, name)) for name, value in runner.options.items()]


def withheld_variables(runner: Runner) -> dict[str, str]:
    """What a script needs in its environment."""
    return {
        option.variable: option.value if option.is_text else json.dumps(option.value)
        for option in options_of(runner)
        if not option.is_public
    }


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {"python": repr, "markdown": markdown_text, "fenced": _fenced}


def render(template: str, runner: Runner, **values: Any) -> str:
    # Someone else's `[environment]` may hold secrets too.
    own = runner.settings.environment if runner.is_built_in else {}
    return _TEMPLATES.get_template(f"{template}.jinja").render(
        variables=SWITCHES_OFF | {name: str(value) for name, value in own.items()},
        options=options_of(runner),
        mismatch=MISMATCH,
        script=SCRIPT,
        **values,
    )


def imported_modules(source: str, folders: Sequence[Path]) -> list[Path]:
    """The files in these folders that the source imports, directly or not. No other goes into a reproducer."""
    files = {path.stem: path for folder in reversed(folders) for path in folder.glob("*.py")}
    found, sources = [], [source]
    while sources:
        for node in ast.walk(ast.parse(sources.pop())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
            for path in (files.pop(name) for name in names if name in files):
                found.append(path)
                sources.append(path.read_text("utf-8-sig"))
    return found
