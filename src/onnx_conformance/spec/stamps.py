"""The opset that a model states, and the others at which it would mean the same."""

from __future__ import annotations

from onnx import ModelProto, NodeProto

from onnx_conformance.spec.nesting import nodes_in, nodes_of
from onnx_conformance.spec.schemas import REVIEWED, in_force, lowest_ir_version

_DEFAULT_DOMAIN = ("", "ai.onnx")
_FIRST_WITH_PLAIN_INITIALIZERS, _FIRST_WITH_TRAINING = 4, 7
FIRST_IR_VERSION_WITH_FUNCTIONS = 8


def opset_of(model: ModelProto) -> int | None:
    return next((opset.version for opset in model.opset_import[:] if opset.domain in _DEFAULT_DOMAIN), None)


def all_nodes(model: ModelProto) -> list[NodeProto]:
    """Those of its `training_info` too."""
    graphs = [graph for info in model.training_info for graph in (info.initialization, info.algorithm)]
    return nodes_of(model) + [node for graph in graphs for node, _ in nodes_in(graph.node)]


def nearest_opset(model: ModelProto, opsets: range) -> int | None:
    """The opset of the range that is nearest to the model's own, if each operator has the same version there."""
    own = opset_of(model)
    if own is None or own in opsets:
        return own or opsets[0]
    nearest = opsets[0] if own < opsets[0] else opsets[-1]
    operators = {node.op_type for node in all_nodes(model) if node.domain in _DEFAULT_DOMAIN}
    is_the_same = all(in_force("", name, nearest) is in_force("", name, own) for name in operators)
    return nearest if is_the_same else None


def stamped(model: ModelProto, opset: int) -> ModelProto:
    """A copy at another opset, with the IR version that goes with it."""
    copy = ModelProto()
    copy.CopyFrom(model)
    for owner in (copy, *copy.functions):
        for imported in (imported for imported in owner.opset_import if imported.domain in _DEFAULT_DOMAIN):
            imported.version = opset
    # A model that states a later IR version than its opsets need has a reason of its own.
    is_for_its_opsets = model.ir_version <= _lowest_ir_version(model)
    copy.ir_version = max(_lowest_ir_version(copy), 0 if is_for_its_opsets else model.ir_version)
    return copy


def _lowest_ir_version(model: ModelProto) -> int:
    needs = [
        lowest_ir_version(o.domain, o.version)
        for o in model.opset_import
        if o.version <= REVIEWED.get(o.domain, 0)
    ]
    needs += [FIRST_IR_VERSION_WITH_FUNCTIONS] * bool(model.functions) + [_FIRST_WITH_TRAINING] * bool(
        model.training_info
    )
    return max(min(model.ir_version, _FIRST_WITH_PLAIN_INITIALIZERS), *needs, 0)
