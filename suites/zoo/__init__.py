"""Real architectures, shrunk and seeded, as their libraries define them and as people's tools write them."""

from collections.abc import Sequence

from onnx_conformance.cases.suites import Suite, Tag
from onnx_conformance.cases.views import Shares, Tallies, Unlocks, View


def _notice(ids: Sequence[str]) -> str:
    from .notice import notice  # Reading results needs this module, and none of the rest.

    return notice(ids)


SUITE = Suite(
    Tag.ON_REQUEST | Tag.REAL_MODELS | Tag.FIXED_OPSET,
    views=[
        View(
            "zoo",
            "Real models",
            "Architectures from the usual libraries, shrunk, and written by the usual exporters and quantizers.",
            [Shares(["zoo"], ["form", "task", "source"]), Unlocks(["zoo"])],
            place=5,
        ),
        View(
            "architectures",
            "Architectures",
            "Each real model, in each of its forms. An architecture's page names the cause of each failure.",
            [Tallies("", ["zoo"], ["subject", "scenario"], "Architecture")],
            place=6,
        ),
    ],
    notice=_notice,
)
