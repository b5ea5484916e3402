"""Finding few facts that tell failing examples from working ones. `masks` has the examples that have each fact."""

from __future__ import annotations

from collections.abc import Mapping
from math import log

from onnx_conformance.diagnosis.predicting.examples import Facts, common
from onnx_conformance.diagnosis.predicting.plausibility import weight_of

_SEEDS, _OTHER_SEEDS = 3, 8
"""How many first facts are tried for a group, and for its possible causes."""


def groups(masks: Mapping[str, int], working: int, failing: int) -> list[int]:
    """A few groups of failing examples, each of which shares facts that no working one has all of."""
    telling = {fact: mask for fact, mask in masks.items() if working & ~mask}
    gains = _gains(telling, working, failing)
    seeds = [telling[fact] for fact in sorted(gains, key=lambda fact: -gains[fact])[:_SEEDS]]
    return [_grown(telling, working & seed, failing & seed) for seed in seeds] or [failing]


def _gains(masks: Mapping[str, int], working: int, failing: int) -> dict[str, float]:
    """How well each fact tells the failing from the working, as in Quinlan's FOIL."""
    all_good, all_bad, gains = working.bit_count(), failing.bit_count(), {}
    for fact, mask in masks.items():
        good, bad = (working & mask).bit_count(), (failing & mask).bit_count()
        if good < all_good:
            gains[fact] = bad * log(bad / (bad + good) * (all_bad + all_good) / all_bad) + weight_of(fact)
    return gains


def _grown(masks: Mapping[str, int], working: int, failing: int) -> int:
    """The failing examples that are left once facts have been added until no working one is."""
    while working:
        gains = _gains(masks, working, failing)
        masks = {fact: masks[fact] for fact in gains}
        best = masks[max(gains, key=gains.__getitem__)]
        working, failing = working & best, failing & best
    return failing


def possible_causes(masks: Mapping[str, int], working: int) -> list[Facts]:
    """Small sets of the facts that exclude every working example, none with a fact to spare."""
    if not working:
        return [frozenset()]
    left = {fact: working & mask for fact, mask in masks.items() if working & ~mask}
    found = {frozenset([fact]) for fact, rest in left.items() if not rest}
    left = {fact: rest for fact, rest in left.items() if rest}
    for seed in sorted(left, key=lambda fact: left[fact].bit_count())[:_OTHER_SEEDS]:
        chosen, rest = [seed], left[seed]
        while not (lasts := [fact for fact in left if not rest & left[fact]]):
            fact = min(left, key=lambda fact: (rest & left[fact]).bit_count())
            if rest & left[fact] == rest:
                break
            chosen, rest = [*chosen, fact], rest & left[fact]
        for last in lasts:
            cause = [*chosen, last]
            for fact in chosen:
                if not common((left[other] for other in cause if other != fact), working):
                    cause.remove(fact)
            found.add(frozenset(cause))
    return sorted(found, key=sorted)
