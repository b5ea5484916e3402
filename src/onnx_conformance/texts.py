"""Text from a model, a backend or a user, made safe to show."""

import re
from collections.abc import Sequence

_LENGTH = 600
_CUT = " … "


def plain(text: str) -> str:
    """Without escape sequences, and with a space for each other character that is not printable."""
    text = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text)
    return text.translate({ord(c): " " for c in set(text) if not c.isprintable() and c != "\n"})


def tidy(text: str) -> str:
    """Short and plain. Long messages have their cause at one end or the other."""
    text = plain(text).strip()
    end = (_LENGTH - len(_CUT)) // 2
    return text if len(text) <= _LENGTH else f"{text[:end]}{_CUT}{text[-end:]}"


def listed(words: Sequence[str], conjunction: str, most: int | None = None) -> str:
    """Such as `a, b and c`, or `a, b and 7 more`."""
    if most is not None and len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
