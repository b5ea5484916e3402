"""The opset and the IR version that a model states. Other cases state the lowest, and real models a later one."""

from dataclasses import replace

from onnx import IR_VERSION

from onnx_conformance.cases import Draw, Program, Topic, graph, grid, node, operator_refs
from onnx_conformance.cases.declarations import GeneratedRef
from onnx_conformance.spec.schemas import REVIEWED, history, in_force
from onnx_conformance.spec.stamps import stamped

NEWEST_IR_VERSION = min(IR_VERSION, 14)

USUAL_OPSETS = (13, 17, 20)
"""Nearly every range of opsets that a backend takes has one of these."""

stamps = Topic("Stamps")


@stamps.cases(opsets=range(1, REVIEWED[""] + 1), types=["bool"])
def opset(draw: Draw) -> Program:
    """An operator that has not changed is there in every later opset."""
    return graph(draw, node("Not", draw.tensor((2, 3))))


@stamps.cases(grid(number=range(7, NEWEST_IR_VERSION + 1)))
def ir_version(draw: Draw, number: int) -> Program:
    """A model that uses nothing new means the same under a later IR version."""
    program = graph(draw, node("Relu", draw.tensor((2, 3))))
    program.model.ir_version = number
    return program


def common(operator: str, *shapes: tuple[int, ...]) -> None:
    @stamps.cases(opsets=range(1, REVIEWED[""] + 1), name=f"opset_with_{operator.lower()}")
    def at_each_opset(draw: Draw) -> Program:
        """The commonest operators are there at every opset, and not only at those that changed them."""
        return graph(draw, node(operator, *map(draw.tensor, shapes)))


common("Add", (2, 3), (2, 3))
common("MatMul", (2, 3), (3, 2))
common("Relu", (2, 3))


def declare(topic: Topic) -> None:
    """The operator suite has a version only at the opset that introduced it."""
    refs = operator_refs(topic.operator, "core")
    for opset in USUAL_OPSETS:
        schema = in_force("", topic.operator, opset)
        ordinary = next((ref for ref in refs if ref.schema is schema), None)
        if ordinary and not ordinary.schema.deprecated and ordinary.schema.version != opset:
            declare_at(topic, ordinary, opset)


def declare_at(topic: Topic, ordinary: GeneratedRef, opset: int) -> None:
    @topic.cases(opsets=[opset], types=[ordinary.type])
    def usual_opset(draw: Draw) -> Program:
        """An operator's version stays in force until the next, so it means the same at the opsets in between."""
        program = ordinary.program()
        return replace(program, model=stamped(program.model, opset))


def is_ever_in_between(name: str) -> bool:
    schemas = {opset: in_force("", name, opset) for opset in USUAL_OPSETS}
    return any(s and not s.deprecated and not s.is_vendors and s.version != n for n, s in schemas.items())


for name in filter(is_ever_in_between, history()):
    Topic(name, declare=declare)
