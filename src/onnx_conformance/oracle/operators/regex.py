"""RegexFullMatch, by translating RE2's syntax to Python's, which reads much of it differently."""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Iterator
from functools import cache

import numpy as np

from onnx_conformance.oracle.accuracy import unspecified
from onnx_conformance.oracle.meanings import Tensor, defines

_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)"
_MEMBER = rf"\[:\^?[a-z]+:\]|{_ESCAPE}|."
_TOKEN = re.compile(
    rf"""\\Q(?P<quoted>.*?)(?:\\E|\Z)
    | \(\?(?P<on>[imsU]*)-?(?P<off>[imsU]*)(?P<scope>[:)])
    | (?P<open>\((?:\?P?<\w+>)?)
    | (?P<operator>[|*+?]|\{{\d+(?:,\d*)?\}})
    | \[(?P<negated>\^?)(?P<members>(?:{_MEMBER})+?)\]
    | {_ESCAPE} | .""",
    re.VERBOSE | re.DOTALL,
)
_ASCII_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r"\t ",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\t\n\v\f\r ",
    "upper": "A-Z",
    "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
    "d": "0-9",
    "s": r"\t\n\f\r ",
    "w": "0-9A-Za-z_",
}
_ANCHORS = {r"\A": r"\A", r"\z": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?!(?a:\b))"}
_CONTROLS = dict(zip("afnrtv", "\a\f\n\r\t\v", strict=True))


@defines("RegexFullMatch")
def regex_full_match(x: Tensor, *, pattern: str = "") -> Tensor:
    compiled = re.compile("".join(_translated(pattern)))
    return np.array([compiled.fullmatch(text) is not None for text in x.flat], bool).reshape(x.shape)


def _translated(pattern: str) -> Iterator[str]:
    """Each atom carries the flags in force, since Python cannot change them in the middle of a group."""
    flags: list[set[str]] = [set()]
    for token in _TOKEN.finditer(pattern):
        # Greed cannot change whether the whole string matches.
        scoped = "(?" + "".join(sorted(flags[-1] - {"U"})) + ":{})"
        if token["scope"]:
            changed = (flags[-1] | set(token["on"])) - set(token["off"])
            flags[-1:] = [changed] if token["scope"] == ")" else [flags[-1], changed]
            yield "(?:" * (token["scope"] == ":")
        elif token["open"]:
            flags.append(flags[-1])
            yield "(?:"
        elif token[0] == ")":
            flags.pop()
            yield ")"
        elif token["operator"]:
            yield token[0]
        elif token["quoted"] is not None:
            yield from (scoped.format(re.escape(character)) for character in token["quoted"])
        elif token["members"]:
            yield scoped.format(_bracketed(token["members"], bool(token["negated"])))
        else:
            yield scoped.format(_atom(token[0], "m" in flags[-1]))


def _atom(text: str, is_multiline: bool) -> str:
    if text == "$" and not is_multiline:
        return r"\Z"
    if text in (".", "^", "$"):
        return text
    return _ANCHORS.get(text) or _named_class(text) or _literal(text)


def _bracketed(members: str, is_negated: bool) -> str:
    choices = []
    for low, high in re.findall(rf"({_MEMBER})(?:-({_MEMBER}))?", members, re.DOTALL):
        if named := _named_class(low):
            choices += [named, "-", _named_class(high) or _literal(high)] if high else [named]
        else:
            choices.append(f"[{_literal(low)}-{_literal(high or low)}]")
    return _one_of("|".join(choices), is_negated)


def _one_of(choices: str, is_negated: bool) -> str:
    """One character. The lookahead keeps overlapping choices from being backtracked into."""
    return f"(?{'!' if is_negated else '='}{choices})(?s:.)"


def _named_class(text: str) -> str | None:
    if text.startswith("[:"):
        return _one_of(f"[{_ASCII_CLASSES[text.strip('[:^]')]}]", "^" in text)
    if re.fullmatch(r"\\[dswDSW]", text):
        return _one_of(f"[{_ASCII_CLASSES[text[1].lower()]}]", text[1].isupper())
    if text.startswith((r"\p", r"\P")):
        name = text[2:].strip("{^}")
        is_script = len(name) > 2 and name != "Any"
        unspecified("the oracle knows a script only by the names of its characters", is_script)
        return _one_of(_unicode_class(name, is_script), (text[1] == "P") != ("^" in text))
    return None


@cache
def _unicode_class(name: str, is_script: bool) -> str:
    if name == "Any":
        return "(?s:.)"
    prefix = "CJK UNIFIED" if name == "Han" else name.upper().replace("_", " ")
    members = (
        c
        for c in map(chr, range(sys.maxunicode + 1))
        if (
            unicodedata.name(c, "").startswith(prefix)
            if is_script
            else unicodedata.category(c).startswith(name)
        )
    )
    return f"[{re.escape(''.join(members))}]"


def _literal(text: str) -> str:
    if text.startswith(r"\x"):
        text = chr(int(text[2:].strip("{}"), 16))
    elif len(text) > 1:
        text = chr(int(text[1:], 8)) if text[1].isdigit() else _CONTROLS.get(text[1], text[1])
    return re.escape(text)
