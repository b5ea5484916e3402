"""The garbage collector's settings, for the commands that keep many small objects to their end."""

import atexit
import gc


def collect_seldom() -> None:
    """By default a tenth of the time goes to looking through them for cycles, and as much again on exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
