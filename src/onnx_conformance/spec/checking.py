"""ONNX's full checker, for models that may have vendor operators."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy

import onnx
from onnx import ModelProto, NodeProto, helper

from onnx_conformance.spec.nesting import nodes_of
from onnx_conformance.spec.schemas import in_force, plain_domain

_UNCHECKED_DOMAIN = "unchecked"


def check_model(model: ModelProto) -> None:
    """The checker passes over another domain's nodes, and must do so where a vendor adds to the default one."""
    if any(map(_is_added_by_a_vendor, nodes_of(model))):
        model = deepcopy(model)
        hide_from_the_checker(model, _is_added_by_a_vendor)
    onnx.checker.check_model(model, full_check=True)


def hide_from_the_checker(model: ModelProto, is_hidden: Callable[[NodeProto], bool]) -> None:
    for node in filter(is_hidden, nodes_of(model)):
        node.domain = _UNCHECKED_DOMAIN
    for body in (model, *model.functions):
        body.opset_import.append(helper.make_opsetid(_UNCHECKED_DOMAIN, 1))


def _is_added_by_a_vendor(node: NodeProto) -> bool:
    schema = None if plain_domain(node.domain) else in_force("", node.op_type, 1)
    return schema is not None and schema.is_vendors
