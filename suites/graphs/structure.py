"""How a model may be put together: functions, nested graphs, initializers and names."""

from dataclasses import replace

import numpy as np
from onnx import ModelProto, TensorProto, external_data_helper, helper, numpy_helper, parser

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node
from onnx_conformance.spec.schemas import lowest_ir_version
from onnx_conformance.spec.types import Array


def parsed(draw: Draw, text: str, ir_version: int = 0) -> ModelProto:
    """A model from ONNX's text syntax. `FUNCTION` starts the definition of one in the domain `local`."""
    imports = f'opset_import: ["": {draw.version}' + ', "local": 1' * ("FUNCTION" in text) + "]"
    ir_version = max(ir_version, lowest_ir_version("", draw.version))
    text = text.replace("FUNCTION(", f'<domain: "local", {imports}, ').replace(
        "FUNCTION", f'<domain: "local", {imports}>'
    )
    return parser.parse_model(f"<ir_version: {ir_version}, {imports}> {text}")


UNARY = "g (float[2, 3] x) => (float[2, 3] y)"
FUNCTIONS = {
    "plain": (8, "{ y = local.Double(x) } FUNCTION Double (a) => (b) { b = Add(a, a) }"),
    "called-twice": (
        8,
        "{ t = local.F(x) y = local.F(t) } FUNCTION F (x) => (y) { t = Neg(x) y = Sub(t, x) }",
    ),
    "nested": (
        8,
        """{ y = local.Outer(x) } FUNCTION Inner (a, b) => (c) { c = Sub(a, b) }
        FUNCTION Outer (a) => (c) { b = Abs(a) c = local.Inner(b, a) }""",
    ),
    "attribute": (
        8,
        """{ t = local.F<slope = 0.5>(x) y = local.F<slope = -2.0>(t) }
        FUNCTION F <slope> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }""",
    ),
    "attribute-omitted": (
        8,
        "{ y = local.F(x) } FUNCTION F <slope> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }",
    ),
    "attribute-default": (
        9,
        "{ y = local.F(x) } FUNCTION F <slope: float = 3.0> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }",
    ),
    "attribute-passed-on": (
        8,
        """{ y = local.Outer<outer = 0.25>(x) }
        FUNCTION Inner <inner> (a) => (b) { b = LeakyRelu<alpha: float = @inner>(a) }
        FUNCTION Outer <outer> (a) => (b) { b = local.Inner<inner: float = @outer>(a) }""",
    ),
    "input-omitted": (
        8,
        """{ high = Constant<value = float {0.5}>() y = local.F(x, , high) }
        FUNCTION F (a, low, high) => (b) { b = Clip(a, low, high) }""",
    ),
    "output-unused": (8, "{ unused, y = local.F(x) } FUNCTION F (a) => (b, c) { b = Abs(a) c = Neg(b) }"),
    "standard-name": (8, "{ y = local.Relu(x) } FUNCTION Relu (a) => (b) { b = Neg(a) }"),
    "overloads": (
        10,
        """{ t = local.F:absolute(x) y = local.F:negative(t) }
        FUNCTION(overload: "absolute"> F (a) => (b) { b = Abs(a) }
        FUNCTION(overload: "negative"> F (a) => (b) { b = Neg(a) }""",
    ),
    "with-branch": (
        8,
        """{ y = local.F<slope = 4.0>(x) } FUNCTION F <slope> (a) => (b) {
            yes = Constant<value = bool {1}>()
            b = If(yes) <then_branch = t () => (float[2, 3] p) { p = LeakyRelu<alpha: float = @slope>(a) },
                         else_branch = e () => (float[2, 3] q) { q = Abs(a) }> }""",
    ),
}


@Topic("Functions").cases(grid(form=FUNCTIONS), opsets=(15, 21), profile="smoke")
def local(draw: Draw, form: tuple[int, str]) -> Program:
    """A call of a model's own function means its body, with the call's inputs and attributes put in."""
    return Program(parsed(draw, f"{UNARY} {form[1]}", form[0]), [{"x": draw.distinct((2, 3))}])


NESTINGS = {
    "if-in-if": """t = Neg(x) y = If(a) <
        then_branch = t1 () => (float[3] p) { u = Abs(t) p = If(b) <
            then_branch = t2 () => (float[3] r) { r = Add(u, x) },
            else_branch = e2 () => (float[3] s) { s = Mul(u, t) }> },
        else_branch = e1 () => (float[3] q) { q = Sub(t, x) }>""",
    "if-in-loop": """n = Constant<value = int64 {3}>() t = Abs(x) y = Loop(n, a, x) <
        body = l (int64 i, bool c, float[3] v) => (bool d, float[3] w) { d = Identity(c) w = If(b) <
            then_branch = t2 () => (float[3] r) { r = Add(v, t) },
            else_branch = e2 () => (float[3] s) { s = Sub(x, v) }> }>""",
    "loop-in-loop": """n = Constant<value = int64 {3}>() y = Loop(n, a, x) <
        body = l1 (int64 i, bool c, float[3] v) => (bool d, float[3] w) { d = Identity(c) w = Loop(i, b, v) <
            body = l2 (int64 j, bool e, float[3] p) => (bool f, float[3] q) {
                f = Identity(e) r = Add(p, v) q = Add(r, x) }> }>""",
    "same-names-in-siblings": """u = If(a) <
        then_branch = t1 () => (float[3] p) <float[3] k = {1, 2, 3}> { t = Add(x, k) p = Neg(t) },
        else_branch = e1 () => (float[3] p) <float[3] k = {4, 5, 6}> { t = Mul(x, k) p = Abs(t) }>
        y = If(b) <
        then_branch = t2 () => (float[3] p) <float[3] k = {7, 8, 9}> { t = Sub(u, k) p = Neg(t) },
        else_branch = e2 () => (float[3] p) <float[3] k = {2, 4, 8}> { t = Mul(u, k) p = Abs(t) }>""",
    "captured-identity": """t = Identity(x) c = Xor(a, b) k = Constant<value = float[3] {1, 2, 3}>() y = If(c) <
        then_branch = t1 () => (float[3] p) { p = Add(t, k) },
        else_branch = e1 () => (float[3] q) { q = Identity(k) }>""",
    "constant-condition": """c = Constant<value = bool {0}>() d = And(a, b) t = Neg(x) y = If(c) <
        then_branch = t1 () => (float[3] p) { p = Abs(t) },
        else_branch = e1 () => (float[3] q) { q = Where(d, t, x) }>""",
}


subgraphs = Topic("Subgraphs")


@subgraphs.cases(grid(form=NESTINGS), opsets=(13, 21), profile="smoke")
def nested(draw: Draw, form: str) -> Program:
    """A subgraph reads the values of all the graphs around it, as they are in this run, and keeps its own apart."""
    model = parsed(draw, f"g (float[3] x, bool a, bool b) => (float[3] y) {{ {form} }}")
    flags = [(True, True), (True, False), (False, True)]
    return Program(
        model, [{"x": draw.distinct((3,)) + 2, "a": np.array(a), "b": np.array(b)} for a, b in flags]
    )


KNOWN_CONDITIONS = {
    "constant": "c = Constant<value = bool {HOLDS}>()",
    "from-a-shape": """s = Shape(x) n = Constant<value = int64[1] {3}>() e = Equal(s, n)
        w = Constant<value = bool[1] {HOLDS}>() c = Equal(e, w)""",
}
BRANCHES = {
    "chain": "{ t = Neg(x) u = Abs(t) p = Sub(u, x) }",
    "own-initializer": "<int64[1] axes = {0}> { t = Unsqueeze(x, axes) u = Neg(t) p = Squeeze(u, axes) }",
    "outer-initializer": "{ p = Mul(x, k) }",
    "own-shape": "{ m = Shape(x) t = Cast<to = 1>(m) p = Add(x, t) }",
    "inner-branch": """{ u = Abs(x) p = If(a) <
        then_branch = t2 () => (float[3] r) { r = Add(u, x) },
        else_branch = e2 () => (float[3] v) { v = Mul(u, x) }> }""",
}


@subgraphs.cases(
    grid(condition=KNOWN_CONDITIONS, taken=["then", "else"], branch=BRANCHES), opsets=(18,), profile="full"
)
def folded_away(draw: Draw, condition: str, taken: str, branch: str) -> Program:
    """Where the condition is known, the branch may move into the graph, with all that it holds and reads."""
    other = "else" if taken == "then" else "then"
    text = f"""g (float[3] x, bool a) => (float[3] y) <float[3] k = {{2, 3, 4}}> {{
        {condition.replace("HOLDS", str(int(taken == "then")))}
        b = If(c) <{taken}_branch = taken () => (float[3] p) {branch},
                   {other}_branch = other () => (float[3] q) {{ q = Sub(k, x) }}>
        y = Add(b, k) }}"""
    return Program(parsed(draw, text), [{"x": draw.distinct((3,)) + 2, "a": np.array(True)}])


initializers = Topic("Initializers")


def weighted(draw: Draw, operator: str, x: Array, weights: Array) -> Program:
    return graph(draw, node(operator, x, constant(weights)))


@initializers.cases(
    grid(operator=["Add", "MatMul"], order={"fed": "f", "left": "l", "both": "lfl"}), opsets=(13, 21)
)
def default(draw: Draw, operator: str, order: str) -> Program:
    """An initializer that is also an input is only a default, which a feed overrides for that run."""
    x, weights = draw.tensor((3, 3)), draw.tensor((3, 3))
    program = graph(draw, node(operator, x, node("Neg", weights)))
    first, second = program.feeds[0]
    program.model.graph.initializer.append(numpy_helper.from_array(draw.tensor((3, 3)), second))
    return replace(program, feeds=[program.feeds[0] if step == "f" else {first: x} for step in order])


@initializers.cases(grid(indices=["linear", "coordinates"]), types=("float32", "int64"))
def sparse(draw: Draw, indices: str) -> Program:
    """A sparse initializer is the dense tensor that has zeros wherever it lists nothing."""
    weights = draw.nonzero((3, 4), 1, 4) * (np.arange(12).reshape(3, 4) % 5 == 1)

    def edit(model: ModelProto) -> None:
        values = numpy_helper.from_array(weights[weights != 0], model.graph.initializer.pop().name)
        places = np.flatnonzero(weights) if indices == "linear" else np.argwhere(weights)
        model.graph.sparse_initializer.append(
            helper.make_sparse_tensor(values, numpy_helper.from_array(places), weights.shape)
        )

    # Inference gives it a sparse type, which no operator takes.
    return replace(weighted(draw, "Add", draw.tensor((3, 4)), weights), edit=edit, rejected="sparse_tensor")


@initializers.cases(grid(layout=["own-files", "one-file"]), types=("float32", "float16", "int64"))
def external(draw: Draw, layout: str) -> Program:
    """An initializer's bytes may lie in a file beside the model, at an offset."""

    def edit(model: ModelProto) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        for tensor in model.graph.initializer:
            if layout == "own-files":
                external_data_helper.set_external_data(tensor, f"{tensor.name}.bin")
                files[f"{tensor.name}.bin"] = tensor.raw_data
            else:
                before = files.get("weights.bin", b"") + b"\xff" * 64
                external_data_helper.set_external_data(
                    tensor, "weights.bin", len(before), len(tensor.raw_data)
                )
                files["weights.bin"] = before + tensor.raw_data
            tensor.ClearField("raw_data")
        return files

    x, scale, shift = (draw.tensor((4, 8)) for _ in range(3))
    return graph(draw, node("Add", node("Mul", x, constant(scale)), constant(shift)), edit=edit)


@initializers.cases(
    types=(
        "float32",
        "float64",
        "float16",
        "bfloat16",
        "int8",
        "uint8",
        "int32",
        "int64",
        "uint32",
        "uint64",
        "bool",
    )
)
def typed_fields(draw: Draw) -> Program:
    """An initializer may hold its values in the field for its type, and not as raw bytes."""
    weights = draw.wide((2, 3))

    def edit(model: ModelProto) -> None:
        [tensor] = model.graph.initializer
        listed: TensorProto = helper.make_tensor(tensor.name, tensor.data_type, weights.shape, weights)
        tensor.CopyFrom(listed)

    return graph(draw, node("Concat", draw.wide((1, 3)), constant(weights), axis=0), edit=edit)


NAMES = {
    "paths": ["input/x:0", "/layer.0/weight", "/layer.0/Sub_output_0", "out/y:0"],
    "numbers": ["0", "1", "2", "3"],
    "keywords": ["class", "int", "self", "return"],
    "alike": ["a.b", "a_b", "a/b", "A_B"],
    "unicode": ["入力", "gewicht ä", "é", "sortie"],
    "long": ["x" * 300 + suffix for suffix in "abcd"],
}


@Topic("Names").cases(grid(names=NAMES))
def unusual(draw: Draw, names: list[str]) -> Program:
    """Names should be C identifiers, but exporters write others, and two that differ are different values."""
    x, weight, middle, y = names
    program = graph(draw, node("Abs", node("Sub", draw.tensor((2, 3)), constant(draw.tensor((3,))))))
    proto = program.model.graph
    proto.input[0].name, proto.initializer[0].name, proto.output[0].name = x, weight, y
    proto.node[0].input[:], proto.node[0].output[:] = [x, weight], [middle]
    proto.node[1].input[:], proto.node[1].output[:] = [middle], [y]
    return replace(program, feeds=[{x: value} for value in program.feeds[0].values()])


WIRINGS = {
    "input-is-output": "(float[3] y, float[3] x) { y = Sub(x, z) }",
    "initializer-is-output": "(float[3] y, float[3] k) <float[3] k = {1, 2, 3}> { y = Sub(x, z) }",
    "unused-input": "(float[3] y) { y = Neg(z) }",
    "unused-node": "(float[3] y) { y = Sub(z, x) t = Abs(y) }",
    "outputs-out-of-order": "(float[3] b, float[3] c, float[3] a) { a = Neg(x) b = Sub(a, z) c = Abs(b) }",
    "equal-outputs": "(float[3] a, float[3] b) { a = Sub(x, z) b = Sub(x, z) }",
    "aliased-outputs": "(float[3] a, float[3] b) { a = Sub(x, z) b = Identity(a) }",
    "one-value-twice": "(float[3] y) { t = Sub(x, z) y = Mul(t, t) }",
}


@Topic("Wiring").cases(grid(form=WIRINGS), opsets=(13, 21), profile="smoke")
def signature(draw: Draw, form: str) -> Program:
    """A model has the inputs and the outputs that it declares, in that order, whichever nodes touch them."""
    return Program(
        parsed(draw, f"g (float[3] x, float[3] z) => {form}"),
        [{"x": draw.tensor((3,)), "z": draw.tensor((3,))} for _ in range(2)],
    )
