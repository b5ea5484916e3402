"""Cases for exporters. Each is a script in a source framework, and has no model until it is run."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from onnx_conformance.cases.case import PROFILES, ProgramCase
from onnx_conformance.cases.declarations import DECLARED
from onnx_conformance.cases.suites import origin
from onnx_conformance.oracle.accuracy import REVISION

_IMPORT = re.compile(r"^(?:import|from) .*\n", re.MULTILINE)
_DOCSTRING = re.compile(r'^""".*?"""\n', re.MULTILINE | re.DOTALL)


def joined(*sources: str) -> str:
    """Pieces of Python as one script, with their imports, each of which is one line, together at the top."""
    pieces = [_DOCSTRING.sub("", f"{source}\n") for source in sources]
    imports = dict.fromkeys(line for piece in pieces for line in _IMPORT.findall(piece))
    first = sorted(imports, key=lambda line: ("__future__" not in line, line.startswith("from"), line))
    bodies = filter(None, (_IMPORT.sub("", piece).strip("\n") for piece in pieces))
    return "".join(first) + "\n" + "\n\n\n".join(bodies) + "\n"


@dataclass(frozen=True, slots=True)
class Script:
    name: str
    """The source operation, and any options after slashes."""
    requirement: str
    sources: Mapping[str, str]
    """The program's own text, for each framework that has it."""
    type: str = "float32"
    profile: str = "core"
    """The smallest that has it."""
    opset: int = 18
    insists_on_opset: bool = False


@dataclass(frozen=True, slots=True)
class ScriptRef:
    id: str
    script: Script
    group: Group

    @property
    def frameworks(self) -> tuple[str, ...]:
        return tuple(self.script.sources)

    def build(self) -> ProgramCase:
        script = self.script
        sources = {
            name: self.group.complete(name, script.type, text) for name, text in script.sources.items()
        }
        digest = hashlib.sha256(repr((sources, script.opset, REVISION)).encode()).hexdigest()[:16]
        return ProgramCase(
            self.id, script.requirement, digest, sources, script.opset, script.insists_on_opset
        )


class Group:
    """Programs of one kind. `complete` makes a script of a framework's name, a type and a program's text."""

    def __init__(
        self, name: str, declare: Callable[[], Iterable[Script]], complete: Callable[[str, str, str], str]
    ) -> None:
        assert name[0].isupper()
        self.operator = name
        self.suite, self.source = origin()
        self._declare, self.complete = declare, complete
        DECLARED.append(self)

    @cached_property
    def _refs(self) -> list[ScriptRef]:
        return [ScriptRef(self._id(script), script, self) for script in self._declare()]

    def _id(self, script: Script) -> str:
        """The options are one segment, or an id would also match those that add an option to it."""
        operation, *options = script.name.split("/")
        last = ",".join(options) or "basic"
        return f"{self.suite}/{self.operator}/v{script.opset}/{script.type}/{operation}/{last}"

    @cached_property
    def capitals(self) -> set[str]:
        """The capitalised segments of its ids. A source operation keeps its own spelling, such as Dense."""
        segments = (segment for ref in self._refs for segment in ref.script.name.split("/"))
        return {self.operator, *(segment for segment in segments if segment[0].isupper())}

    def refs(self, profile: str) -> Iterator[ScriptRef]:
        within = PROFILES[: PROFILES.index(profile) + 1]
        return (ref for ref in self._refs if ref.script.profile in within)
