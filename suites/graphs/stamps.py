"""The opset and the IR version that a model states. Other cases state the lowest, and real models a later one."""

from onnx import IR_VERSION

from onnx_conformance.cases import Draw, Program, Topic, graph, grid, node
from onnx_conformance.spec.schemas import REVIEWED

NEWEST_IR_VERSION = min(IR_VERSION, 14)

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
