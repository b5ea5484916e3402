"""The verdict on a framework that differentiates a model which it has imported."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from onnx import GraphProto, ModelProto, ValueInfoProto

from onnx_conformance.cases.case import Case
from onnx_conformance.execution.judge import judge
from onnx_conformance.oracle import Answer, Expected
from onnx_conformance.oracle.evaluator import value_of
from onnx_conformance.results.rows import Row, Status
from onnx_conformance.spec.types import Array, ulp
from onnx_conformance.spec.values import Value
from onnx_conformance.workers.worker import Reply, Worker


@dataclass(frozen=True)
class Autograd:
    """For a case whose outputs are those of `forward`, the scalar y, and the gradient by each of `names`."""

    forward: bytes
    feeds: dict[str, Value]
    cotangents: dict[str, Array]
    names: list[str]
    directions: dict[str, Array]
    """For a second derivative: the cotangents of the first gradients."""

    def __call__(self, case: Case, worker: Worker, timeout: float) -> Row:
        reply = self.ask(worker, timeout)
        return self.verdict(case, reply) if reply.outcome == "outputs" else judge(case, reply)

    def ask(self, worker: Worker, timeout: float) -> Reply:
        """The reply's `outputs` are the forward outputs and the gradients, as two lists."""
        if worker.runner.role == "transformer":
            return Reply("inapplicable")
        question = [self.forward, self.feeds, self.cotangents]
        if not self.directions:
            reply = worker.call("gradients", [*question, self.names], timeout)
        else:
            reply = worker.call("second_gradients", [*question, self.directions, self.names], timeout)
            if reply.outcome == "inapplicable" and replace(self, directions={}).ask(worker, timeout) != reply:
                return Reply("unsupported", "The adapter has `gradients` but no `second_gradients`.")
        if reply.outcome != "outputs":
            return reply
        match reply.outputs[0]:
            case [list() as outputs, list() as gradients] if len(gradients) == len(self.names):
                return replace(reply, outputs=[outputs, gradients])
        return Reply("wrong", f"Expected a list of outputs and a list of {len(self.names)} gradients.")

    def verdict(self, case: Case, reply: Reply) -> Row:
        """A framework may give no gradient in place of zeros. Elsewhere it declines to differentiate."""
        outputs, gradients = reply.outputs
        y, *truths = value_of(case.answers[0].plain[-len(self.names) - 1 :])
        answered = list(zip(self.names, gradients, truths, strict=True))
        filled = [truth if gradient is None else gradient for _, gradient, truth in answered]
        row = judge(case, replace(reply, outputs=[[*outputs, y, *filled]]))
        expected = case.answers[0].plain[-len(self.names) :]
        cut_off = [
            name
            for (name, gradient, truth), rule in zip(answered, expected, strict=True)
            if gradient is None and rule.rejects(np.zeros_like(truth)).any()
        ]
        if cut_off and row.status in (Status.PASS, Status.IMPRECISE):
            return judge(case, Reply("unsupported", f"No gradient reaches {', '.join(cut_off)}."))
        return row


class MaskedAutograd(Autograd):
    """For a case that multiplies its one input by a random mask, which its one output gives away."""

    def verdict(self, case: Case, reply: Reply) -> Row:
        row = judge(case, replace(reply, outputs=reply.outputs[:1]))
        if row.status is not Status.PASS:
            return row
        [x], [cotangent], [[y], gradients] = self.feeds.values(), self.cotangents.values(), reply.outputs
        if gradients[0] is None:
            return judge(case, Reply("unsupported", f"No gradient reaches {self.names[0]}."))
        truth = cotangent.astype(np.float64) * y / x
        error = 8 * ulp(truth, x.dtype)
        expected = Expected(truth.astype(x.dtype), "the forward pass's mask", truth, error, signed_zero=False)
        shown = ModelProto(graph=GraphProto(output=[ValueInfoProto(name=f"gradient_{self.names[0]}")]))
        backward = replace(case, model=shown, answers=[Answer([expected])], lenient=None)
        return judge(backward, replace(reply, outputs=[gradients]))
