"""Which facts are likely to be why a runner fails, and which a case has by the way."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

UPSTREAM = "^"
"""In front of a fact of the node that an edge comes from."""

_PLAIN = (
    "=default",
    "=absent",
    "=given",
    "=one",
    "kernel_shape=other",
    "axis=other",
    "axes=other",
    "=float32",
)
_INCIDENTAL = (
    ":fed",
    ":omitted",
    ":stated",
    ":shared",
    ":long",
    ":several-elements",
    ":not-zero",
    ":constant-node",
)
_OF_THE_SURROUNDINGS = ("result:", "read-by:", "model:")

_CIRCUMSTANCE = re.compile(
    r"version:|model:|result:|read-by:|:from-[A-Z]|rank|dimension|-shape$|-elements$|shapes:dynamic|=float32$"
    r"|:(long|broadcast|fed|shared|omitted|stated|constant-node|unsorted|above-one|not-zero)$"
)


@cache
def is_unusual(fact: str) -> bool:
    """Whether a case goes out of its way to have it."""
    is_a_setting = "=" in fact and not fact.endswith(_PLAIN)
    is_full_range = fact.endswith(":beyond-7-bits") and "zero_point" not in fact
    return (
        is_a_setting
        or is_full_range
        or fact.endswith(("shapes:empty", "inputs:all-constant", "inside:subgraph"))
    )


@cache
def is_circumstance(fact: str) -> bool:
    """Whether it is of sizes, spellings or surroundings, and not of what the nodes do."""
    return bool(_CIRCUMSTANCE.search(fact))


def is_plain(cause: Iterable[str]) -> bool:
    """A cause that takes several ordinary facts is mostly a guess: some such set fits any few failures."""
    return sum(not is_unusual(fact) for fact in cause) <= 1


@cache
def weight_of(fact: str) -> float:
    """How plausible it is as a part of a cause."""
    own = fact.removeprefix(UPSTREAM)
    if is_unusual(own):
        return 0.4
    is_incidental = (
        own.endswith((*_INCIDENTAL, *_PLAIN)) or own.startswith(_OF_THE_SURROUNDINGS) or ":from-" in own
    )
    return 0.05 if is_incidental else 0.15
