"""Writing a program's text, and completing it to a script that needs only its framework.

A script runs in the exporter's environment, where this package is not installed, and is the heart of a reproducer.
So programs are text. The files in preludes/ are never imported: they are copied into the scripts.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from textwrap import dedent, indent

from onnx_conformance.cases.scripts import Group, Script, joined

_PRELUDES = Path(__file__).with_name("preludes")
_INTERFACE = {"xgboost": "sklearn", "lightgbm": "sklearn"}
_OPTIONAL = re.compile(r"def (normal|uniform|distinct|indices|flags|given|definite|trained)\(")


@cache
def prelude(name: str) -> str:
    return (_PRELUDES / f"{name}.py").read_text(encoding="utf-8")


def _complete(framework: str, type_name: str, text: str) -> str:
    data = prelude("data").replace('"float32"', f'"{"object" if type_name == "string" else type_name}"')
    if framework == "jax":  # Its 64-bit types are all on or all off.
        data = data.replace('"int64") ->', '"int32") ->')
    blocks = f"{data}\n\n{prelude(f'in_{_INTERFACE.get(framework, framework)}')}".split("\n\n\n")
    needed = [block for block in blocks if not (found := _OPTIONAL.match(block)) or f"{found[1]}(" in text]
    return joined(*needed, text)


def group(name: str) -> Callable[[Callable[[], Iterable[Script]]], Group]:
    """Declare a group by the function that yields its entries, which is called only if they are wanted."""
    return lambda declare: Group(name, declare, _complete)


def function(framework: str, parameters: str, body: str) -> str:
    """A program with this body, which for PyTorch's exporters must be a module."""
    body = dedent(body).strip("\n")
    if framework != "torch":
        return f"def program({parameters}):\n{indent(body, ' ' * 4)}\n\n\n"
    forward = f"def forward(self, {parameters}):\n{indent(body, ' ' * 4)}"
    return f"class Program(nn.Module):\n{indent(forward, ' ' * 4)}\n\n\nprogram = Program().eval()\n"


def inputs(*sets: str) -> str:
    """The first set is traced. One that is given alone is drawn three times."""
    if len(sets) == 1:
        return f"inputs = [({sets[0]},) for _ in range(3)]\n"
    return "inputs = [\n" + "".join(f"    ({arguments},),\n" for arguments in sets) + "]\n"


def suffix(arguments: str) -> str:
    """The keyword arguments of a call as segments of an id: `3, ceil_mode=True` gives `/ceil_mode:true`."""
    pairs = re.findall(r"(\w+)=((?:[^,()\[\]{}]|[(\[{][^)\]}]*[)\]}])+)", arguments)
    values = ((name, re.sub(r"[^\w.-]+", "_", value.replace("'", "")).strip("_")) for name, value in pairs)
    return "".join(f"/{name}:{value.lower()}" for name, value in values)
