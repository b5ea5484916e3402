"""A comparison of two runs as text, or as Markdown for a pull request."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from textwrap import shorten

from onnx_conformance.analysis.changes import KINDS, Comparison
from onnx_conformance.analysis.markdown import markdown_table, markdown_text

_SHOWN = {"regressions": 50, "crashes": 20, "fixes": 20, "flaky": 20}
_SHOWN_OF_OTHERS = 5
_MARKDOWN_LENGTH = 60_000
"""GitHub takes a comment of 65,536 characters."""


def _title(comparison: Comparison) -> str:
    old, new = (
        column and f"{column.latest.runner} {column.latest.build}".strip()
        for column in (comparison.old, comparison.new)
    )
    if not (old and new):
        return f"{old}: not_run" if old else f"{new}: new, with nothing to compare"
    title = old if old == new else f"{old} → {new}"
    cpus = [" and ".join(column.cpus) for column in (comparison.old, comparison.new) if column]
    return f"{title}, on {cpus[0]} → {cpus[1]}" if all(cpus) and cpus[0] != cpus[1] else title


def _sections(comparison: Comparison) -> Iterator[tuple[str, list[list[str]]]]:
    for kind, meaning in KINDS.items():
        rows, shown = comparison.of(kind), _SHOWN.get(kind, _SHOWN_OF_OTHERS)
        if len(rows):
            some = f" (the first {shown})" * (len(rows) > shown)
            examples = rows[["case", "were", "status", "message", "cpu"]][:shown].to_numpy()
            lines = [
                [case, f"{were or '–'} → {status or '–'}" + f" on {cpu}" * bool(cpu), shorten(message, 200)]
                for case, were, status, message, cpu in examples
            ]
            yield f"{kind}: {len(rows):,} {meaning}{some}", lines


def text(comparisons: Sequence[Comparison]) -> str:
    lines = []
    for comparison in comparisons:
        lines.append(_title(comparison))
        for heading, rows in _sections(comparison):
            lines += [f"  {heading}", *(f"    {'  '.join(row)}".rstrip() for row in rows)]
        lines += ["  No change."] * bool(comparison.old and comparison.new and comparison.rows.empty)
    return "\n".join(lines) + "\n"


def markdown(comparisons: Sequence[Comparison]) -> str:
    figures = [[_title(c), *(f"{len(c.of(kind)):,}" for kind in KINDS)] for c in comparisons]
    document = f"## ONNX conformance\n\n{markdown_table([['', *KINDS], *figures], '--:')}\n"
    for comparison in sorted(comparisons, key=lambda c: -len(c.of("regressions"))):
        for heading, rows in _sections(comparison):
            table = markdown_table([["case", "status", "message"], *rows], "---")
            section = f"\n### {markdown_text(f'{_title(comparison)}, {heading}')}\n\n{table}\n"
            if len(document) + len(section) > _MARKDOWN_LENGTH:
                return f"{document}\nThe rest does not fit here. The text format has it.\n"
            document += section
    return document


FORMATS = {"text": text, "markdown": markdown}
