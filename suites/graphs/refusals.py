"""Models that the specification gives no meaning: unknown operators, vendors' attributes, and invalid graphs."""

from collections.abc import Callable

from onnx import ModelProto, TensorProto, helper

from onnx_conformance.cases import Draw, Program, Topic, graph, grid, node


@Topic("Unknown").cases(
    grid(name=["Frobnicate", "Relu", "Identity"], domain=["com.example", "ai.onnx"]).where(
        lambda name, domain: domain != "ai.onnx" or name == "Frobnicate"
    ),
    profile="smoke",
)
def operator(draw: Draw, name: str, domain: str) -> Program:
    """An operator that nothing defines must be refused, even if a standard one has the same name."""
    is_custom = domain != "ai.onnx"

    def edit(model: ModelProto) -> None:
        model.graph.node[0].op_type = name
        if is_custom:
            model.graph.node[0].domain = domain
            model.opset_import.append(helper.make_opsetid(domain, 1))

    rejected = None if is_custom else "No Op registered"
    return graph(
        draw, node("Neg", node("Abs", draw.tensor((2, 3)))), edit=edit, rejected=rejected, must_refuse=True
    )


@Topic("Vendor").cases(grid(attribute=["data_format", "activation", "_output_shapes", "__private"]))
def extra_attribute(draw: Draw, attribute: str) -> Program:
    """A node may carry an attribute that its schema does not have."""

    def edit(model: ModelProto) -> None:
        value = {"data_format": "NHWC", "activation": "Relu"}.get(attribute, "")
        model.graph.node[0].attribute.append(helper.make_attribute(attribute, value))

    y = node("Conv", draw.tensor((1, 2, 2, 2)), draw.tensor((2, 2, 1, 1)))
    rejected = None if attribute.startswith("__") else "Unrecognized attribute"
    return graph(
        draw,
        y,
        edit=edit,
        rejected=rejected,
        unscored="what a backend does with an attribute that it does not know",
    )


def unsorted(model: ModelProto) -> None:
    model.graph.node.reverse()


def assigned_twice(model: ModelProto) -> None:
    model.graph.node.append(helper.make_node("Abs", model.graph.node[0].output, model.graph.node[1].output))


def wrong_output_type(model: ModelProto) -> None:
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.INT32


def wrong_output_shape(model: ModelProto) -> None:
    model.graph.output[0].type.tensor_type.shape.dim[3].dim_value = 9


def bad_enumeration(model: ModelProto) -> None:
    model.graph.node[0].attribute.append(helper.make_attribute("auto_pad", "SOMETIMES"))


def missing_attribute(model: ModelProto) -> None:
    model.graph.node[0].ClearField("attribute")


def future_opset(model: ModelProto) -> None:
    model.opset_import[0].version = 999


FAULTS: dict[str, tuple[Callable[[ModelProto], None], str | None]] = {
    "unsorted": (unsorted, "topologically sorted"),
    "assigned-twice": (assigned_twice, "single static assignment"),
    "output-type": (wrong_output_type, "elem type"),
    "output-shape": (wrong_output_shape, "differ in dimension"),
    "enumeration": (bad_enumeration, None),
    "missing-attribute": (missing_attribute, "Required attribute"),
    "future-opset": (future_opset, None),
}


@Topic("Invalid").cases(grid(fault=FAULTS))
def model(draw: Draw, fault: tuple[Callable[[ModelProto], None], str | None]) -> Program:
    """A backend may be given a model that breaks a rule of the format."""
    y = node("Neg", node("MaxPool", draw.distinct((1, 1, 2, 3)), kernel_shape=[1, 1]))
    return graph(
        draw, y, edit=fault[0], rejected=fault[1], unscored="what a backend does with an invalid model"
    )
