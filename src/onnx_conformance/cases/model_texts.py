"""A case's model as a few lines of text, for a page to show beside a failure."""

from __future__ import annotations

import re
from functools import cache

from onnx import printer

from onnx_conformance.cases.catalogue import model_case

_LENGTH = 1200


@cache
def model_text(case_id: str, digest: str) -> str:
    """Empty unless this release still builds the case that was run."""
    case = model_case(case_id)
    if case is None or case.digest != digest or not case.model.graph.node:
        return ""
    text = re.sub(r"\{([^{}]{40})[^{}\n]{20,}\}", r"{\1…}", printer.to_text(case.model))
    text = re.sub(r"(?s)^<(.*?)>\n", lambda head: f"<{' '.join(head[1].split())}>\n", text.strip())
    text = re.sub(r"(?m)^( +)\[\w+\] ", r"\1", text)
    return text if len(text) <= _LENGTH else f"{text[:_LENGTH]} …"
