"""The schemas of vendor operators, from `vendor.toml`, so that the engine needs no runtime to know them.

They are never registered with onnx, whose checker and reference must go on seeing a model as they do for everyone else.
"""

from __future__ import annotations

import tomllib
from importlib.resources import files
from typing import Any

from onnx import helper
from onnx.defs import OpSchema

MICROSOFT = "com.microsoft"

_OPTIONS = {"?": OpSchema.FormalParameterOption.Optional, "*": OpSchema.FormalParameterOption.Variadic}


def declared() -> list[OpSchema]:
    table = tomllib.loads(files("onnx_conformance.spec").joinpath("vendor.toml").read_text())
    return [_schema(name, facts) for name, facts in table.items()]


def _schema(name: str, facts: dict[str, Any]) -> OpSchema:
    return OpSchema(
        name,
        facts.get("domain", MICROSOFT),
        since_version=1,
        inputs=[_formal(text) for text in facts["inputs"].split()],
        outputs=[_formal(text) for text in facts["outputs"].split()],
        type_constraints=[
            (parameter, [f"tensor({element})" for element in elements.split()], "")
            for parameter, elements in facts["types"].items()
        ],
        attributes=[_attribute(*item) for item in facts.get("attributes", {}).items()],
    )


def _formal(text: str) -> OpSchema.FormalParameter:
    name, type_str = text.rstrip("?*").split(":")
    option = _OPTIONS.get(text[-1], OpSchema.FormalParameterOption.Single)
    return OpSchema.FormalParameter(name, type_str, param_option=option, is_homogeneous=text[-1] != "*")


def _attribute(name: str, facts: str | dict[str, Any]) -> OpSchema.Attribute:
    if isinstance(facts, dict):
        return OpSchema.Attribute(name, helper.make_attribute(name, facts["default"]))
    kind = getattr(OpSchema.AttrType, facts.rstrip("!").upper())
    return OpSchema.Attribute(name, kind, required=facts.endswith("!"))
