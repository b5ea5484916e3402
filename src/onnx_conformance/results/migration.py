"""Reading results of format 1, whose verdicts were a status and one message.

The names of suites and runners here are those of the release that wrote format 1.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from onnx_conformance.results.headers import Header
from onnx_conformance.results.machines import MIXED
from onnx_conformance.results.verdicts import FAILURES, Stage, Status, Verdict

_CRASHED_FIRST = re.compile(r"(?:^|\n)Flaky: a worker that had run other cases crashed here \((.+)\)\.\Z")
_DIFFERED_FIRST = re.compile(rf"(?:^|\n)Flaky: it was ({'|'.join(Status)}) the first time\.\Z")
_CASTS = re.compile(r"(?:(?:^|\n)Casts .+\.)+\Z")
_OPEN = re.compile(rf"Open: (.+)\.(?:\Z|\n(?:({'|'.join(FAILURES)}): (?=.))?)")
_STAGE = re.compile(rf"({'|'.join(Stage)}): (?=.)")
_INTEGER_PRODUCTS = re.compile(r"quantization/|\w+/(MatMulInteger|ConvInteger|QLinearMatMul|QLinearConv)/")


def upgraded(header: Header) -> Header:
    plain_runner = header.runner.removesuffix(":autocast")
    casts_for = plain_runner if plain_runner != header.runner else ""
    return replace(header, witness=header.runner != "oracle", casts_for=casts_for)


def cpu_of(headers: Sequence[Header]) -> str:
    classes = {header.cpu for header in headers}
    return classes.pop() if len(classes) == 1 else MIXED


def depends_on_cpu(case: str, role: str) -> bool:
    return role in ("runtime", "importer") and bool(_INTEGER_PRODUCTS.match(case))


def verdict_of(status: Status, message: str, details: Mapping[str, Any], role: str, cpu: str) -> Verdict:
    """The verdict whose message is this one."""
    found: dict[str, Any] = {}
    if match := _CRASHED_FIRST.search(message):
        found.update(flaky=Status.CRASH, flaky_reason=match[1])
        message = message[: match.start()]
    elif match := _DIFFERED_FIRST.search(message):
        found.update(flaky=Status(match[1]))
        message = message[: match.start()]
    if match := _CASTS.search(message):
        found.update(casts="\n".join(re.findall(r"Casts (.+)\.", match[0])))
        message = message[: match.start()]
    if status is Status.UNSPECIFIED and (match := _OPEN.match(message)):
        message = message[match.end() :]
        found.update(open_points=match[1], behaviour=Status(match[2] or Status.PASS) if message else None)
    if role in ("transformer", "exporter") and (match := _STAGE.match(message)):
        found.update(stage=Stage(match[1]))
        message = message[match.end() :]
    return Verdict(status, message, cpu=cpu, details=details, **found)
