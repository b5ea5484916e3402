"""An exporter's case as a plain script in the source framework, which fails on the bug and needs nothing of ours."""

from __future__ import annotations

import inspect
import re

from onnx_conformance.cases.case import ProgramCase
from onnx_conformance.cases.scripts import joined
from onnx_conformance.diagnosis.rendering import SCRIPT, imported_modules, render
from onnx_conformance.judging.exporters import opset_for, source_for
from onnx_conformance.results.rows import Row
from onnx_conformance.workers import exporting
from onnx_conformance.workers.disclosure import public_name
from onnx_conformance.workers.runners import Runner

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")


def reproducer(case: ProgramCase, runner: Runner, row: Row | None = None) -> dict[str, bytes]:
    """The files of a folder, by name. `row` is the case's result, without which only a gross mismatch shows."""
    assert runner.adapter is not None
    adapter = runner.adapter.read_text(encoding="utf-8-sig")
    is_configured = "def configure_adapter(" in adapter
    files = {path.name: path.read_bytes() for path in imported_modules(adapter, [runner.folder])}
    if not runner.is_built_in:  # Someone else's adapter may use the script's names for its own ends.
        files["adapter.py"] = adapter.encode()
        adapter = (
            "from adapter import configure_adapter, export" if is_configured else "from adapter import export"
        )
    shared = [inspect.getsource(function) for function in (exporting.leaves, exporting.dynamic_axes)]
    definitions = joined(source_for(case, runner), adapter, *shared)

    result = row.describe(str(public_name(runner))) if row else ""
    about = "\n".join([case.id, case.requirement, result]).splitlines()
    mismatch = row.verdict.details.get("mismatch") if row else None
    files[SCRIPT] = render(
        "exporter.py",
        runner,
        about=dict.fromkeys(line.strip() for line in about),
        definitions=definitions,
        is_configured=is_configured,
        opset=opset_for(case, runner),
        opset_is_ceiling=runner.settings.exporter.opset_is_ceiling,
        element=mismatch if mismatch and mismatch["is_float"] else None,
    ).encode()
    if runner.requirements:
        lines = [_CREDENTIALS.sub("", line) for line in runner.requirements]
        files["requirements.txt"] = "".join(f"{line}\n" for line in lines).encode()
    return files
