"""The errors that a user is meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Wrong usage or bad input. The front ends print the message alone, with no traceback."""


class StartError(Exception):
    """A runner's environment could not be built or imported, which says nothing about its backend."""


class ExtraError(Exception):
    """One of the suite's optional packages is missing, so a case has no answer."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known word nearest to a mistyped one, or nothing."""
    folded = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""
