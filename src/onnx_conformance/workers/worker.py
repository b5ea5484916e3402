"""A runner's worker: one long-lived child, replaced when it dies, hangs or grows."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import psutil

from onnx_conformance.errors import InputError, StartError
from onnx_conformance.texts import tidy
from onnx_conformance.workers import wire
from onnx_conformance.workers.disclosure import without_secrets
from onnx_conformance.workers.environments import Launch
from onnx_conformance.workers.process import DiedError, Process
from onnx_conformance.workers.runners import Runner

START_SECONDS = 180
_CAST = re.compile(r"Casts (.+?)\.?")
"""The adapter interface gives a remark of this form a meaning."""
_WEIGHING_SECONDS = 0.02
"""Reading a worker's memory after every case would cost a tenth of a fast one."""


def memory_limit() -> int:
    """The bytes that a worker may hold."""
    megabytes = os.environ.get("ONNX_CONFORMANCE_MEMORY_MB")
    if not megabytes:
        return min(4 << 30, psutil.virtual_memory().total // 2)
    if not megabytes.isdecimal():
        raise InputError(f"ONNX_CONFORMANCE_MEMORY_MB must be a whole number, not {megabytes!r}.")
    return int(megabytes) << 20


@dataclass(frozen=True)
class Reply:
    outcome: str
    """`outputs`, a transformer's `model` or `inapplicable`, or the status that the case has for want of those."""
    message: str = ""
    outputs: list[Any] = field(default_factory=list)
    """What the adapter returned for each set of feeds."""
    blames_environment: bool = False
    model: bytes = b""
    remarks: str = ""
    casts: str = ""


def _encoded(feeds: Sequence[Mapping[str, Any]], buffers: list[bytes]) -> list[dict[str, Any]]:
    return [{name: wire.encode(value, buffers) for name, value in given.items()} for given in feeds]


class Worker:
    def __init__(self, runner: Runner, launch: Launch) -> None:
        self.runner = runner
        self.launch = launch
        self.versions: dict[str, str] = {}
        self._process: Process | None = None
        self._is_ready = False
        self._served = 0
        self._limit = memory_limit()
        self._recycle_above = 0
        self._weighed = 0.0
        self._lost_attempt = ""

    def start(self) -> Process:
        """Start the child without waiting for it, so that several can import their backends at once."""
        if self._process is None:
            try:
                self._process = Process(self.launch.command, self.launch.variables, self._limit)
            except OSError as error:
                raise StartError(f"its process could not be started: {error}") from error
            hello = {"protocol": wire.PROTOCOL, "role": self.runner.role, "options": self.runner.options}
            self._process.send(hello, [])
            self._is_ready, self._served = False, 0
        return self._process

    def ready(self) -> Process:
        process = self.start()
        if not self._is_ready:
            try:
                hello, _ = process.receive(START_SECONDS)
            except TimeoutError:
                hello = {"problem": f"it did not answer within {START_SECONDS} s"}
            except DiedError as error:
                hello = {"problem": str(error)}
            if "problem" in hello:
                self.close()
                raise StartError(f"its adapter could not be loaded: {self._publishable(hello['problem'])}")
            reported = hello.get("versions", {}).items()
            self.versions = {
                tidy(name): tidy(without_secrets(str(release), self.runner)) for name, release in reported
            }
            self._is_ready = True
            idle = process.memory()
            self._recycle_above = idle + (self._limit - idle) // 4
        return process

    def run(
        self,
        model: bytes,
        feeds: Sequence[Mapping[str, Any]],
        timeout: float,
        files: Mapping[str, bytes] | None = None,
    ) -> Reply:
        """`files` are the model's external data. Raises StartError if no child can be started."""
        buffers = [model]
        request: dict[str, Any] = {"feeds": _encoded(feeds, buffers)}
        if not files:
            return self._confirmed(request, buffers, timeout)
        with TemporaryDirectory() as folder:
            for name, content in {"model.onnx": model, **files}.items():
                Path(folder, name).write_bytes(content)
            return self._confirmed(request | {"path": f"{folder}/model.onnx"}, buffers, timeout)

    def run_file(self, path: Path, feeds: Sequence[Mapping[str, Any]], timeout: float) -> Reply:
        """For a model that is too large to send. The outcome is `inapplicable` if the adapter loads no files."""
        if self.runner.adapter is None:
            return Reply("inapplicable")
        buffers = [b""]
        request = {"feeds": _encoded(feeds, buffers), "path": str(path)}
        return self._confirmed(request, buffers, timeout)

    def make_room(self, size: int) -> None:
        """Let the child hold so many bytes more than the limit, as it must for a large model's weights."""
        self._limit = memory_limit() + size
        if self._process is not None:
            self._process.memory_limit = self._limit

    def call(self, function: str, arguments: Sequence[Any], timeout: float) -> Reply:
        """The result of one of the adapter's optional functions is the only item of `outputs`.

        The outcome is `inapplicable` if the adapter has no such function.
        """
        if self.runner.adapter is None:
            return Reply("inapplicable")
        buffers: list[bytes] = []
        request = {"call": function, "arguments": wire.encode_data(arguments, buffers)}
        return self._confirmed(request, buffers, timeout)

    def _confirmed(self, request: dict[str, Any], buffers: list[bytes], timeout: float) -> Reply:
        self.ready()
        is_fresh = not self._served
        reply = self._attempt(request, buffers, timeout)
        if reply.outcome != "crash" or is_fresh:
            return reply
        # An earlier case may have spoiled the process, and this one must not be blamed for that.
        again = self._attempt(request, buffers, timeout)
        if again.outcome != "crash":
            self._lost_attempt = reply.message.splitlines()[0]
        return again

    def take_lost_attempt(self) -> str:
        """How a used child died on a request that a fresh one then answered, if one has since this was last asked."""
        lost, self._lost_attempt = self._lost_attempt, ""
        return lost

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.close()

    def _attempt(self, request: dict[str, Any], buffers: list[bytes], timeout: float) -> Reply:
        process = self.ready()
        try:
            process.send(request, buffers)
            answer, data = process.receive(timeout)
        except BaseException as error:
            self.close()
            if isinstance(error, TimeoutError):
                return Reply("timeout", f"No answer within {timeout:g} s.")
            if isinstance(error, DiedError):
                return Reply("crash", self._publishable(f"The worker died: {error}"))
            raise
        self._served += 1
        if (now := time.monotonic()) > self._weighed + _WEIGHING_SECONDS:
            self._weighed = now
            if process.memory() > self._recycle_above:
                self.close()  # A slow leak is no single case's fault.
        if "message" in answer:
            answer["message"] = self._publishable(answer["message"])
        return self._reply(answer, data)

    def _publishable(self, message: str) -> str:
        """Results are published and compared, so they have no secret, and name a file without its folders."""
        if not message:
            return message
        message = without_secrets(message, self.runner)
        for folder in (self.runner.folder, Path(__file__).parents[2]):
            message = message.replace(f"{folder}/", "")
        packages = r"/[^\s\"']*/(site-packages|node_modules|lib/python3\.\d+)/"
        temporary = rf"{re.escape(gettempdir())}/tmp\w{{8}}(/(tmp|\w+_)\w{{8}})*/"
        return re.sub(rf"(?<![\w./])({packages}|{temporary})", "", message)

    def _reply(self, answer: dict[str, Any], data: list[bytes]) -> Reply:
        if answer["outcome"] == "unrepresentable":
            if answer["message"] in self.runner.settings.lacks_types:
                return Reply("unsupported", f"The backend has no way to take {answer['message']}.")
            return Reply("harness_error", f"The runner's environment has no dtype {answer['message']}.")
        if answer["outcome"] == "model":
            return Reply("model", model=data[0])
        if answer["outcome"] != "outputs":
            is_import_error = answer.get("environment", False)
            # We choose what a built-in runner's environment holds. Anyone else's backend brings its own imports.
            is_ours = is_import_error and answer["outcome"] == "error" and self.runner.is_built_in
            outcome = "harness_error" if is_ours else answer["outcome"]
            return Reply(outcome, answer.get("message", ""), blames_environment=is_import_error)
        try:
            outputs = [wire.decode(form, data) for form in answer["outputs"]]
        except wire.UnrepresentableError as error:
            outputs = [wire.Junk(f"an array of {error}")] * len(answer["outputs"])
        said = answer.get("message", "").splitlines()
        casts = [match[1] for line in said if (match := _CAST.fullmatch(line))]
        remarks = [line for line in said if not _CAST.fullmatch(line)]
        if changed := ", ".join(dict.fromkeys(answer.get("changed", ()))):
            remarks.append(f"The backend changed its input {changed} in place.")
        return Reply("outputs", outputs=outputs, remarks="\n".join(remarks), casts="\n".join(casts))
