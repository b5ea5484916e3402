"""Prints the entries of OpInfo as JSON, each with the samples that make programs. It follows opinfo.py in a script."""

import json
import warnings
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import torch

catalogue: Any
samples: Any
module_of: Any
arrays_of: Any
other_arrays: Any
run: Any
program: Any

MOST_SAMPLES = {"float32": 6, "int64": 1, "float64": 1, "bool": 1, "complex64": 1}
MOST_ELEMENTS = 20_000
UNINITIALISED = ("empty", "new_empty", "resize_", "resize_as_")
# PyTorch does not say which of equal elements these pick, and their integer samples are full of ties.
FREE_AT_TIES = ("argsort", "kthvalue", "median", "mode", "nanmedian", "sort", "topk")


def options(sample: Any) -> frozenset[str]:
    """What a sample sets besides the values of its tensors."""
    _, args, kwargs = sample
    given = {**dict(enumerate(args)), **kwargs}
    words = {
        name: value if isinstance(value, (bool, str, type(None))) else type(value)
        for name, value in given.items()
    }
    return frozenset(f"{name}={word}" for name, word in words.items() if word is not None)


def trial(info: Any, first: Any, second: Any) -> tuple[int, bool] | None:
    """How telling a sample's answer is and whether it is random, or None if PyTorch cannot run it on arrays."""
    global program
    if first[2].get("sorted") is False:  # Any order is right.
        return None
    with suppress(Exception):
        program, arrays, state = module_of(info, first), arrays_of(first), torch.get_rng_state()
        answers = [np.asarray(answer) for answer in run(arrays)]
        is_unset = info.name.startswith(UNINITIALISED)
        answers = [np.zeros_like(answer) if is_unset else answer for answer in answers]
        run(other_arrays(first, second))
        sizes = [array.size for array in (*arrays, *answers)]
        if answers and sum(sizes) <= MOST_ELEMENTS and all(answer.dtype.kind in "biuf" for answer in answers):
            has_values = all(sizes) and not all(np.isnan(answer).all() for answer in answers)
            is_varied = any(np.unique(answer).size > 1 for answer in answers)
            merit = 4 * has_values + 2 * (max(sizes) > 3) + is_varied
            return merit, not torch.equal(state, torch.get_rng_state()) or is_unset
    return None


def chosen(info: Any, type_name: str, among: int = 40) -> tuple[list[int], list[int]]:
    """The best sample and then those that add the most options, and which of them are random."""
    dtype = getattr(torch, type_name)
    found = {}
    with suppress(Exception):
        firsts, seconds = (list(islice(samples(info, dtype, seed), among)) for seed in (0, 1))
        for index, pair in enumerate(zip(firsts, seconds, strict=False)):
            if result := trial(info, *pair):
                found[index] = (*result, options(pair[0]))
    if len(found) == among == 40 and all(merit < 4 for merit, _, _ in found.values()):
        return chosen(info, type_name, 400)  # The first samples are all empty.
    picks: list[int] = []
    seen: set[str] = set()
    for count in range(min(MOST_SAMPLES[type_name], len(found))):
        rest = [index for index in found if index not in picks]
        if count == 0:
            best = max(rest, key=lambda i: (found[i][0], not found[i][1]))
        else:
            best = max(rest, key=lambda i: (found[i][0] > 3, len(found[i][2] - seen), found[i][0], i))
        if count > 1 and not found[best][2] - seen:
            break
        picks.append(best)
        seen |= found[best][2]
    return picks, [index for index in picks if found[index][1]]


def survey(info: Any) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    for type_name in MOST_SAMPLES:
        is_wanted = type_name in ("float32", "int64", "float64") or not entry
        is_wanted &= "float" in type_name or info.name not in FREE_AT_TIES
        if is_wanted and getattr(torch, type_name) in info.supported_dtypes("cpu"):
            picks, randoms = chosen(info, type_name)
            if picks:
                entry[type_name] = {"samples": picks} | ({"random": randoms} if randoms else {})
    return entry


warnings.simplefilter("ignore")
print(json.dumps({info.full_name: survey(info) for info in catalogue.op_db}))
