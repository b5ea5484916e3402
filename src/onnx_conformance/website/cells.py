"""The cells of the tables, as HTML. There are half a million, with a few thousand different tallies between them."""

from __future__ import annotations

from collections.abc import Mapping, Set
from functools import cache

from markupsafe import Markup, escape

from onnx_conformance.analysis.tallies import Tally
from onnx_conformance.results.verdicts import Status

_UNTESTED = Tally()


@cache
def figure(tally: Tally) -> str:
    """The style sheet gives each verdict a mark as well as a colour."""
    star = "*" * (tally.flagged_others > 0 and tally.verdict != "flagged")
    return f"{tally.of(Status.PASS)}/{tally.scored}{star}" if tally.scored else star


@cache
def _start(tally: Tally, is_edge: bool) -> str:
    says_more = (
        tally.of(Status.PASS) != sum(tally.numbers) or tally.flagged_others or tally.verdict == "apart"
    )
    change = f' data-change="{escape(tally.change)}"' if tally.change else ""
    title = f' title="{escape(tally.words)}"' if says_more or change else ""
    return f'<td class="{tally.verdict}{" edge" * is_edge}"{change}{title}>'


@cache
def _plain(tally: Tally, is_edge: bool) -> str:
    return _start(tally, is_edge) + figure(tally)


def cell(tally: Tally) -> Markup:
    return Markup(_plain(tally, False))


def cells(tallies: Mapping[str, Tally], slugs: Mapping[str, str], edges: Set[str], evidence: str) -> Markup:
    """One for each runner of `slugs`. With a page of `evidence`, a failing cell leads to its runner's part of that."""
    found = []
    for runner, slug in slugs.items():
        tally = tallies.get(runner, _UNTESTED)
        if evidence and _has_failures(tally):
            link = escape(f"{evidence}#on-{slug}")
            found.append(
                f'{_start(tally, runner in edges)}<a href="{link}" tabindex="-1">{figure(tally)}</a>'
            )
        else:
            found.append(_plain(tally, runner in edges))
    return Markup("".join(found))


@cache
def _has_failures(tally: Tally) -> bool:
    return tally.of(Status.PASS) < tally.scored or tally.flagged_others > 0
