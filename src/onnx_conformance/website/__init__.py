"""The static website."""

from onnx_conformance.website.pages import render_findings, render_site

__all__ = ["render_findings", "render_site"]
