"""Deliberately wrong backends must be caught. Each is the oracle with one fault put in."""

from itertools import pairwise
from unittest import mock

import numpy as np
import onnx
import pytest

from onnx_conformance.cases import Op
from onnx_conformance.cases.catalogue import families
from onnx_conformance.execution.judge import judge
from onnx_conformance.oracle import best_values
from onnx_conformance.oracle.meanings import meaning_of
from onnx_conformance.results.rows import FAILURES
from onnx_conformance.spec.schemas import history
from onnx_conformance.workers.worker import Reply

NO_EFFECT = {
    "consumed_inputs": "a hint about memory",
    "seed": "no generator is specified",
    "Conv.kernel_shape": "it must repeat the shape of the weights",
    "ConvInteger.kernel_shape": "it must repeat the shape of the weights",
    "ConvTranspose.kernel_shape": "it must repeat the shape of the weights",
    "DeformConv.kernel_shape": "it must repeat the shape of the weights",
    "QLinearConv.kernel_shape": "it must repeat the shape of the weights",
    "DequantizePacked.float64": "decoding is in float32",
    "Gemm.broadcast": "it only permits a smaller C",
    "GridSample.int64": "the result is computed as a float",
    "ReduceL2.int64": "the result is computed as a float",
    "ReduceLogSum.int64": "the result is computed as a float",
    "ReduceLogSumExp.int64": "the result is computed as a float",
    "TopK.sorted": "sorted is one of the orders that 0 allows",
    "Upsample.mode": "the text gives no coordinates for linear mode",
}
"""Attributes that cannot change a settled answer, as `name` or `Operator.name`."""


def nodes_of(model, operator):
    return [node for node in model.graph.node if node.op_type == operator]


def remove(node, attribute):
    names = [a.name for a in node.attribute]
    return attribute in names and node.attribute.pop(names.index(attribute))


def ignoring(operator, attribute):
    def backend(model, feeds):
        had_it = [remove(node, attribute) for node in nodes_of(model, operator)]
        return best_values(model, feeds) if any(had_it) else None

    return backend


def through(wide, narrow):
    def squeezed(value):
        if isinstance(value, list):
            return [squeezed(item) for item in value]
        is_wide = isinstance(value, np.ndarray) and value.dtype == wide
        return value.astype(narrow).astype(wide) if is_wide else value

    return lambda model, feeds: squeezed(best_values(model, {name: squeezed(x) for name, x in feeds.items()}))


def patching(target, replacement):
    def backend(model, feeds):
        with mock.patch(target, replacement):
            return best_values(model, feeds)

    return backend


def at_version(schema):
    def backend(model, feeds):
        model.opset_import[0].version = schema.version
        for node in nodes_of(model, schema.name):
            for attribute in {a.name for a in node.attribute} - {*schema.attributes, *dict(schema.inputs)}:
                remove(node, attribute)
        return best_values(model, feeds)

    return backend


def half_away(x):
    return np.copysign(np.floor(np.abs(x) + 0.5), x)


def erf_by_tanh(x):
    return np.tanh(2 / np.sqrt(np.pi) * (x + 0.08943 * x**3))


def mutants(op):
    """Each mutant's name, which cases could catch it, and the backend."""
    name, versions = op.operator, history()[op.operator]
    optional = {
        a for schema in versions for a, formal in schema.raw.attributes.items() if not formal.required
    }
    for attribute in sorted(optional):
        if not {attribute, f"{name}.{attribute}"} & NO_EFFECT.keys():
            yield (
                f"ignores {attribute}",
                lambda ref, a=attribute: a in ref.schema.attributes,
                ignoring(name, attribute),
            )
    types = {ref.type for ref in op.refs("core")}
    for wide, narrow in (("float64", "float32"), ("float32", "float16"), ("int64", "float64")):
        if wide in types and f"{name}.{wide}" not in NO_EFFECT:
            yield f"{wide} in {narrow}", lambda ref, wide=wide: ref.type == wide, through(wide, narrow)
    if name in ("Round", "Cast", "QuantizeLinear", "DynamicQuantizeLinear"):
        yield "rounds half away", lambda _: True, patching("numpy.rint", half_away)
    if name in ("Erf", "Gelu", "GeGLU"):
        yield "tanh for erf", lambda _: True, patching("scipy.special.erf", erf_by_tanh)
    for old, new in pairwise(versions):
        has_changed = meaning_of(old) is not meaning_of(new) or (name, old.version) in CHANGED_IN_PLACE
        if has_changed and not old.deprecated and f"{name}.v{old.version}" not in NO_EFFECT:
            yield (
                f"v{old.version} as v{new.version}",
                lambda ref, old=old: ref.schema is old,
                at_version(new),
            )


CHANGED_IN_PLACE = {
    ("Add", 6),
    ("Sub", 6),
    ("Mul", 6),
    ("Div", 6),
    ("Pow", 1),
    ("Selu", 1),
    ("Cast", 23),
    ("RoiAlign", 10),
}


def is_caught(refs, backend, built):
    for ref in refs:
        case = built[ref.id] = built.get(ref.id) or ref.build()
        if case.unspecified:
            continue
        try:
            with np.errstate(all="ignore"):
                outputs = backend(onnx.load_from_string(case.model_bytes), case.feeds[0])
        except Exception:
            return True  # A backend with this fault could not run the case.
        if outputs is not None and judge(case, Reply("outputs", outputs=[outputs])).status in FAILURES:
            return True
    return False


@pytest.mark.parametrize(
    "op", [op for op in families() if op.suite == "operators"], ids=lambda op: op.operator
)
def test_every_mutant_of_an_operator_is_caught(op, record_property):
    own = [family for family in families() if family.operator == op.operator and isinstance(family, Op)]
    refs = sorted((ref for family in own for ref in family.refs("full")), key=lambda ref: ref.level)
    built, all_mutants = {}, list(mutants(op))
    record_property("mutants", len(all_mutants))
    assert not [
        name
        for name, concerns, backend in all_mutants
        if not is_caught(filter(concerns, refs), backend, built)
    ]
