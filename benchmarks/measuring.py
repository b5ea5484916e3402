"""What a command costs, with all the processes that it starts."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

OURS = [sys.executable, "-m", "onnx_conformance"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The most that its processes held together."""


def cost_of(*command: object, cwd: str | None = None, may_fail: bool = False) -> Cost:
    """Workers are killed and not waited for, so the kernel's account of children would miss their time.

    `may_fail` allows the exit status 1, with which pytest says that it ran everything and some tests failed.
    """
    start, cpu, most = time.monotonic(), {}, 0
    process = psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=cwd
    )
    while process.poll() is None:
        held = 0
        with suppress(psutil.Error):
            for each in (process, *process.children(recursive=True)):
                cpu[each.pid] = sum(each.cpu_times()[:2])
                held += each.memory_info().rss
        most = max(most, held)
        with suppress(psutil.TimeoutExpired):
            process.wait(0.1)
    if process.returncode not in (0, int(may_fail)):
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.monotonic() - start, sum(cpu.values()), most / 2**20)
