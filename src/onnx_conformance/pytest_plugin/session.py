"""A pytest session that runs conformance cases: what it selects, and what it does with expectations."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path

import pytest

from onnx_conformance.cases.case import Ref
from onnx_conformance.cases.catalogue import families
from onnx_conformance.errors import InputError
from onnx_conformance.execution.bench import close_workers
from onnx_conformance.execution.project import Project
from onnx_conformance.gates import updating
from onnx_conformance.gates.files import ExpectationsFile
from onnx_conformance.gates.updating import Seen
from onnx_conformance.locations import shipped
from onnx_conformance.pytest_plugin import DEFAULT_EXPECTATIONS
from onnx_conformance.pytest_plugin.items import Cases, Root, RunnerGate
from onnx_conformance.pytest_plugin.searching import Searches
from onnx_conformance.spec import claims
from onnx_conformance.spec.claims import Claim
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.texts import plain
from onnx_conformance.workers.runners import Runner


class Conformance:
    def __init__(self, config: pytest.Config, suites: Path | None) -> None:
        self.config = config
        option = config.option
        if not option.onnx_timeout > 0:
            raise InputError(
                f"--onnx-timeout must be a positive number of seconds, not {option.onnx_timeout}."
            )
        is_searching = option.onnx_search is not None
        if is_searching and (
            option.onnx_search < 1 or option.onnx_seed < 0 or option.onnx_update_expectations
        ):
            raise InputError(
                "--onnx-search takes a positive number and a seed that is not negative, and updates no expectations."
            )
        folder = Path(option.onnx_cases) if option.onnx_cases else None
        project = Project.around(config.rootpath)
        claim = Claim.read({key: config.getoption(f"onnx_{key}") for key in claims.KEYS}, "--onnx-{}")
        self.selection = project.selection(
            option.onnx_select, option.onnx_exclude, option.onnx_profile, folder
        )
        paths = config.getini("pythonpath")
        runners = project.chosen(option.onnx_runner, option.onnx_backend, option.onnx_python, claim, paths)
        self.refs = self._claim_arguments([] if is_searching else self.selection.refs(runners), suites)
        self.is_updating: bool = option.onnx_update_expectations
        self.files: dict[Path, ExpectationsFile] = {}
        self.gates = []
        program = ["onnx-conformance", "pytest"] if option.onnx_alone else ["pytest"]
        command = shlex.join(
            [*program, *map(str, config.invocation_params.args), "--onnx-update-expectations"]
        )
        for runner in runners:
            file = self._expectations(runner, is_own_suite=suites is not None)
            self.gates.append(RunnerGate(runner, file, option.onnx_timeout, self.is_updating, command))
        self.seen: defaultdict[str, dict[str, Seen]] = defaultdict(dict)
        self.from_another_cpu: defaultdict[str, list[str]] = defaultdict(list)
        self.closing_lines: list[str] = []

    def _claim_arguments(self, refs: list[Ref], suites: Path | None) -> list[Ref]:
        """Keep pytest from collecting what the user did not ask for, and from importing suites as tests."""
        config = self.config
        if config.args_source is not pytest.Config.ArgsSource.ARGS:
            # Options from an ini file add our cases to the project's tests. Typed alone, they ask for ours alone.
            is_typed = any(argument.startswith("--onnx-") for argument in config.invocation_params.args)
            if is_typed or config.option.onnx_alone or suites:
                config.args = []
            return refs
        paths = {argument: Path(argument).resolve() for argument in config.args}
        ours = {argument: path for argument, path in paths.items() if suites and path.is_relative_to(suites)}
        if not ours or suites is None:
            return refs
        config.args = [argument for argument in config.args if argument not in ours]
        named = [path.relative_to(suites) for path in ours.values()]
        installed = shipped("suites")
        wanted = {
            (op.suite, op.operator)
            for op in families()
            if any(op.source.is_relative_to(installed / path) for path in named)
        }
        ids = [CaseId.parse(ref.id) for ref in refs]
        return [ref for ref, parts in zip(refs, ids, strict=True) if (parts.suite, parts.subject) in wanted]

    def _expectations(self, runner: Runner, *, is_own_suite: bool) -> ExpectationsFile | None:
        named = self.config.option.onnx_expectations
        own = runner.folder / "expectations.toml"
        default = own if is_own_suite and runner.is_built_in else self.config.rootpath / DEFAULT_EXPECTATIONS
        path = Path(named).absolute() if named else default
        if path not in self.files:
            if self.is_updating and not path.exists():
                self.files[path] = ExpectationsFile.new(path)
            elif named or path.exists():
                self.files[path] = ExpectationsFile.read(path)
        return self.files.get(path)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            kind = Root if self.config.option.onnx_search is None else Searches
            arguments = {"refs": self.refs, "gates": self.gates, "selection": self.selection}
            report.result.append(kind.from_parent(collector, name=Root.NAME, nodeid=Root.NAME, **arguments))
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, Cases) and call.when == "call":
            # An attribute of the report is what reaches the controller under xdist.
            seen = {case: list(own) for case, own in item.seen.items()} if self.is_updating else {}
            vars(report)["onnx_outcomes"] = [item.gate.runner.name, seen, item.from_another_cpu]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        runner, seen, from_another_cpu = getattr(report, "onnx_outcomes", ("", {}, []))
        self.seen[runner].update((case, Seen(*own)) for case, own in seen.items())
        self.from_another_cpu[runner] += from_another_cpu

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        close_workers()
        if hasattr(self.config, "workerinput"):
            return
        for gate in self.gates:
            runner, file = gate.runner, gate.file
            if cpus := self.from_another_cpu[runner.name]:
                self.closing_lines.append(gate.expectations.cpu_notice(len(cpus), cpus[0]))
            if file and self.seen[runner.name]:
                lines = updating.update(file, runner, self.seen[runner.name], self.selection)
                try:
                    file.save()
                except OSError as error:
                    lines = [f"Cannot write {file.path}: {error.strerror}."]
                    session.exitstatus = pytest.ExitCode.USAGE_ERROR
                self.closing_lines += lines

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for line in self.closing_lines:
            terminalreporter.line(plain(line))
