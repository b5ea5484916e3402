"""A folder that shows one failure to a backend's maintainer: the model, its data, a script and a bug report."""

from __future__ import annotations

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from onnx_conformance.cases.case import AnyCase, Case, ProgramCase, Unwritten
from onnx_conformance.cases.exercises import TrainingCase
from onnx_conformance.cases.explain import explain
from onnx_conformance.cases.export import write_folder
from onnx_conformance.cases.scoping import as_claimed
from onnx_conformance.diagnosis.exporter_scripts import reproducer
from onnx_conformance.diagnosis.rendering import MISMATCH, SCRIPT, options_of, render, withheld_variables
from onnx_conformance.diagnosis.scripts import scripts
from onnx_conformance.errors import InputError
from onnx_conformance.execution.bench import StartedRunner
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import FAILURES, MEANINGS, Stage, Status
from onnx_conformance.workers.disclosure import WITHHELD, public_name
from onnx_conformance.workers.worker import START_SECONDS

_EXPLANATION_LENGTH = 6000


def require_empty(folder: Path | None) -> None:
    if folder and folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose another --out.")


def write(case: AnyCase, row: Row, started: StartedRunner, folder: Path, timeout: float) -> str:
    """Returns what to tell the user. The script is run, so that nobody is sent one that shows nothing."""
    if isinstance(case, Unwritten) or (isinstance(case, Case) and started.runner.takes_programs):
        raise InputError(f"This export has no reproducer. `onnx-conformance explain {case.id}` shows it.")
    folder.mkdir(parents=True, exist_ok=True)
    case = as_claimed(case, started.runner.claim)
    if isinstance(case, ProgramCase):
        outcome = _with_program(case, row, started, folder, timeout)
    else:
        outcome = _with_model(case, row, started, folder, timeout)
    report = _report(case, row, started, outcome, has_script=(folder / SCRIPT).exists())
    (folder / "README.md").write_text(report, "utf-8")
    return f"Wrote {folder}, with the bug report in README.md. {outcome}"


def _with_program(case: ProgramCase, row: Row, started: StartedRunner, folder: Path, timeout: float) -> str:
    for name, content in reproducer(case, started.runner, row).items():
        (folder / name).write_bytes(content)
    failed, _ = _tried(row, started, folder, timeout)
    return f"`python {SCRIPT}` {'fails' if failed else 'passes'}."


def _with_model(case: Case, row: Row, started: StartedRunner, folder: Path, timeout: float) -> str:
    write_folder(case, folder)
    outcome = "There is no script for this runner or this kind of case. The folder is an ONNX test folder."
    for source, data, modules in () if isinstance(case, TrainingCase) else scripts(case, started.runner):
        (folder / SCRIPT).write_text(source, "utf-8")
        np.savez(folder / "data.npz", allow_pickle=False, **data)
        for module in modules:
            shutil.copyfile(module, folder / module.name)
        failed, mismatched = _tried(row, started, folder, timeout)
        if row.status not in FAILURES:
            return f"The case does not fail on this runner, and `python {SCRIPT}` {'does' if failed else 'passes'}."
        is_about_values = (
            row.status in (Status.WRONG, Status.IMPRECISE) and row.verdict.stage is not Stage.VALIDITY
        )
        if failed and mismatched == is_about_values:
            return f"`python {SCRIPT}` fails in the same way."
        outcome = f"`python {SCRIPT}` {'fails in another way' if failed else 'does not fail by itself'}."
    return outcome


def _tried(row: Row, started: StartedRunner, folder: Path, timeout: float) -> tuple[bool, bool]:
    """Whether the script fails, and whether it does so by comparing."""
    assert started.launch is not None
    try:
        done = subprocess.run(
            [started.launch.command[0] if started.runner.adapter else sys.executable, "-B", SCRIPT],
            cwd=folder,
            env=started.launch.variables | withheld_variables(started.runner),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout + (0 if row.status is Status.TIMEOUT else START_SECONDS),
            check=False,
        )
    except subprocess.TimeoutExpired:
        return True, False
    return bool(done.returncode), f"AssertionError: {MISMATCH}".encode() in done.stderr


def _report(
    case: Case | ProgramCase, row: Row, started: StartedRunner, outcome: str, has_script: bool
) -> str:
    runner = started.runner
    nodes = () if isinstance(case, ProgramCase) else case.model.graph.node
    operators = list(dict.fromkeys(node.op_type for node in nodes if node.op_type != "Constant"))
    versions = [f"{name} {version}" for name, version in started.versions.items()]
    versions += [
        f"{option.name} = {repr(option.value) if option.is_public else WITHHELD}"
        for option in options_of(runner)
        if option.name != "paths"
    ]
    needed = [*withheld_variables(runner), *(() if runner.is_built_in else runner.settings.environment)]
    explanation = explain(case)
    if len(explanation) > _EXPLANATION_LENGTH:
        explanation = (
            f"{explanation[: _EXPLANATION_LENGTH // 2]}\n…\n{explanation[-_EXPLANATION_LENGTH // 2 :]}"
        )
    return render(
        "report.md",
        runner,
        subject=", ".join(name for name in operators[:4] if name.isidentifier()) or case.id,
        status=row.status,
        label=public_name(runner).label(next(iter(started.versions.values()), "")),
        meaning=MEANINGS[row.status],
        message=row.message or row.status,
        requirement=case.requirement,
        outcome=outcome,
        needed=needed if has_script else [],
        versions=[*versions, f"{platform.system()} {platform.machine()}"],
        is_program=isinstance(case, ProgramCase),
        explanation=explanation,
    )
