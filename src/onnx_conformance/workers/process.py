"""One child process and the pipes to it, watched for death, delay and memory."""

from __future__ import annotations

import os
import re
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from tempfile import mkdtemp
from typing import Any

import psutil

from onnx_conformance.workers import wire

_POLL_SECONDS = 0.05
_DESCENDANTS_SECONDS = 0.5
"""To find them takes a look at every process of the machine."""
_KEPT_OUTPUT = 1 << 16
# These lines would bury the reason for a crash, and their addresses differ in every run.
_NOISE = re.compile(
    r"\s*(@|\d+:)\s+0x|\s+at \S+:\d+(:\d+)?$|stack backtrace:|-+ Native stack trace"  # glog, Node and Rust.
    # What Rust adds to a panic that reaches C, after the panic's own words.
    r"|note: run with `RUST_BACKTRACE|thread .* panicked at \S+/core/src/panicking\.rs"
    r"|panic in a function that cannot unwind|thread caused non-unwinding panic"
)
# Before the crate's name come the thread's number and the folders of the machine that built it.
_PANIC = re.compile(r"^thread .* panicked at (\S*/registry/src/[^/]+/)?")


class DiedError(Exception):
    """The child ended, or was ended for taking too much memory or for breaking the protocol."""


def _memory_of(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


class Process:
    def __init__(self, command: Sequence[str], variables: Mapping[str, str], memory_limit: int) -> None:
        """The child finds the descriptors of its requests and its replies after `command`."""
        requests, self._requests = os.pipe()
        self._replies, replies = os.pipe()
        # Backends write files where they run, and a crash leaves their temporary files behind.
        self._folder = mkdtemp()
        try:
            self._child = subprocess.Popen(
                [*command, str(requests), str(replies)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=(requests, replies),
                cwd=self._folder,
                env={**variables, "TMPDIR": self._folder},
                start_new_session=True,
            )
        except OSError:
            shutil.rmtree(self._folder)
            raise
        finally:
            os.close(requests)
            os.close(replies)
        # Even `kill -9` closes our end of this pipe, and the shell then ends the child and all that it started.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", f'read _; kill -s KILL -- -{self._child.pid}; rm -rf "$0"', self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert self._child.stderr is not None
        self._stderr = self._child.stderr
        self._watched = [self._replies, self._stderr.fileno()]
        os.set_blocking(self._requests, False)
        self._meter = psutil.Process(self._child.pid)
        self.memory_limit = memory_limit
        self._unsent = memoryview(b"")
        self._received = bytearray()
        self._output = b""
        self._deadline = self._next_check = self._next_census = 0.0

    def memory(self) -> int:
        return _memory_of(self._meter)

    def send(self, header: dict[str, Any], buffers: list[bytes]) -> None:
        self._unsent = memoryview(wire.pack(header, buffers))
        self._output = b""
        self._write()

    def receive(self, timeout: float) -> tuple[dict[str, Any], list[bytes]]:
        """Raises TimeoutError or DiedError, after which the process is of no further use."""
        now = time.monotonic()
        self._deadline, self._next_check = now + timeout, now + _POLL_SECONDS
        self._next_census = now + _DESCENDANTS_SECONDS
        try:
            return wire.unpack(self._read)
        except (ValueError, KeyError) as error:
            raise DiedError("it wrote to the descriptor that is kept for replies") from error

    def close(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._guard.kill()
        self._guard.communicate()
        self._child.wait()
        shutil.rmtree(self._folder, ignore_errors=True)
        self._stderr.close()
        os.close(self._requests)
        os.close(self._replies)

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._requests, self._unsent) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent = memoryview(b"")

    def _read(self, size: int) -> bytes:
        while len(self._received) < size:
            self._wait()
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    def _wait(self) -> None:
        writable = [self._requests] if self._unsent else []
        readable, writable, _ = select.select(self._watched, writable, [], _POLL_SECONDS)
        if writable:
            self._write()
        for descriptor in readable:
            data = os.read(descriptor, 1 << 16)
            if not data:
                self._watched.remove(descriptor)
            elif descriptor == self._replies:
                self._received += data
            else:
                self._output = (self._output + data)[-_KEPT_OUTPUT:]
        now = time.monotonic()
        if self._replies in readable and self._replies in self._watched:
            return
        if not self._watched:
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(_POLL_SECONDS)
        if (not readable or now > self._deadline) and self._child.poll() is not None:
            raise DiedError(self._cause_of_death())
        if now > self._deadline:
            raise TimeoutError
        if now > self._next_check:
            self._next_check = now + _POLL_SECONDS
            self._require_within_limit(self._meter)
        if now > self._next_census:
            self._next_census = now + _DESCENDANTS_SECONDS
            with suppress(psutil.Error):
                self._require_within_limit(*self._meter.children(recursive=True))

    def _require_within_limit(self, *processes: psutil.Process) -> None:
        """Each by itself, since a fork shares most of its pages."""
        if any(_memory_of(process) > self.memory_limit for process in processes):
            raise DiedError(f"it was stopped for using more than {self.memory_limit >> 20} MB of memory")

    def _cause_of_death(self) -> str:
        code = self._child.returncode
        names = {member.value: member.name for member in signal.Signals}
        cause = (
            f"it was killed by {names.get(-code, f'signal {-code}')}"
            if code < 0
            else f"it exited with status {code}"
        )
        lines = self._output.decode(errors="replace").strip().splitlines()
        last_words = [line for line in lines if line.strip() and not _NOISE.match(line)][-3:]
        return "\n".join([cause, *(_PANIC.sub("panicked at ", line) for line in last_words)])
