"""What changed between the releases of a runner."""

from __future__ import annotations

from collections.abc import Iterable

from packaging.version import InvalidVersion, Version


def in_release_order(releases: Iterable[str]) -> list[str]:
    """Each once, oldest first. Builds without a release number keep their order, after the others."""

    def place(release: str) -> tuple[bool, Version]:
        try:
            return False, Version(release)
        except InvalidVersion:
            return True, Version("0")

    return sorted(dict.fromkeys(releases), key=place)
