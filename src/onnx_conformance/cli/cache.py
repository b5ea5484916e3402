"""The `cache` commands."""

import click

from onnx_conformance.cli.terminal import say


@click.group()
def cache() -> None:
    """Look at or empty the cache of built cases."""


@cache.command()
def folder() -> None:
    """Print where the cases are kept."""
    from onnx_conformance.cases import cache as kept

    say(str(kept.folder()))


@cache.command()
def key() -> None:
    """Print the digest of all that the cases are made from here, for CI to keep the folder under."""
    from onnx_conformance.cases.fingerprint import fingerprint

    if (found := fingerprint()) is None:
        raise click.ClickException("A file of the suite is newer than this command, so it has no key.")
    say(found.key)


@cache.command()
def clear() -> None:
    """Remove every kept case. The zoo and the runners' environments stay."""
    from onnx_conformance.cases import cache as kept

    sizes = kept.sizes()
    for path in sizes:
        kept.remove(path)
    say(f"Removed {sum(sizes.values()) >> 20:,} MB from {kept.folder()}")
