"""A search as a test."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

import pytest

from onnx_conformance.errors import StartError
from onnx_conformance.pytest_plugin.items import Item, Root
from onnx_conformance.results.journal import stem
from onnx_conformance.texts import plain

TIMEOUT = 10.0


class Searches(Root):
    def collect(self) -> Iterator[pytest.Item]:
        return (Search.from_parent(self, name="search", gate=gate) for gate in self.gates)


class Search(Item):
    def runtest(self) -> None:
        """It fails for a finding that the expectations do not explain."""
        from onnx_conformance.search import loop, wording  # Other sessions should not pay for these.

        gate, models, seed = self.gate, self.config.option.onnx_search, self.config.option.onnx_seed
        out = self.config.cache.mkdir("onnx-search") / f"{stem(gate.runner.name, '')}-{seed}"
        shutil.rmtree(out, ignore_errors=True)
        timeout = min(gate.timeout, TIMEOUT)
        plan = loop.Plan(gate.runner, out, seed, models, None, timeout, 1, expectations=gate.expectations)
        try:
            record = loop.search(plan, lambda _: None, lambda _: None)
            wording.require_answers(record)
        except StartError as error:
            pytest.fail(plain(str(error)), pytrace=False)
        if not all(fault.is_expected for fault in record.findings):
            advice = (
                f'To accept one, add `"cases/NAME" = "STATUS"` to the expectations of {gate.runner.name}.'
            )
            pytest.fail(plain(f"{wording.summary(record, out)}\n{advice}"), pytrace=False)
        if record.findings:
            pytest.xfail(f"{len(record.findings)} known faults")
