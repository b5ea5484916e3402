"""What a command costs, with all the processes that it starts."""

import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from onnx_conformance.workers.environments import cache_folder

OURS = [sys.executable, "-m", "onnx_conformance"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The most that its processes held together."""


def cost_of(*command: object, cwd: str | None = None, may_fail: bool = False) -> Cost:
    """The kernel's account of children misses the workers of a killed job, and sampling a process's last moment.

    The larger of the two counts.

    `may_fail` allows the exit status 1, with which pytest says that it ran everything and some tests failed.
    """
    start, cpu, most, before = time.monotonic(), {}, 0, _of_children()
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
    return Cost(time.monotonic() - start, max(sum(cpu.values()), _of_children() - before), most / 2**20)


def _of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def use_an_empty_cache(folder: Path) -> None:
    """For the commands that follow. They still have the runners' environments."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    (folder / "environments").symlink_to(cache_folder())
    os.environ["ONNX_CONFORMANCE_CACHE"] = str(folder)
