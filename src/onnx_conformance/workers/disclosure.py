"""What may be shown of a runner's options. Any of them may be a secret, whatever it is called."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from onnx_conformance.spec.ids import RunnerName
from onnx_conformance.workers.runners import CREDENTIAL, Runner

WITHHELD = "…"
_OURS = ("paths", "command")
"""The options by which the engine tells its own adapters where things are on this machine."""
_SHORTEST_SECRET = 8
"""A shorter value, such as `cpu`, would be blanked where a message has it by chance."""


def is_public(runner: Runner, option: str) -> bool:
    """A switch cannot hold a secret. Our own runners take none, except in a table that they pass on.

    The rest is for the runner's author to say.
    """
    value = runner.options.get(option)
    if runner.is_built_in:
        return not (isinstance(value, dict) and any(map(CREDENTIAL.search, value)))
    return isinstance(value, bool) or value in ("", {}) or option in runner.settings.public_options


def private_options(runner: Runner) -> dict[str, Any]:
    return {option: value for option, value in runner.options.items() if not is_public(runner, option)}


def public_name(runner: Runner) -> RunnerName:
    """`NAME:OPTION=VALUE` puts a value in the runner's name."""
    name, private = RunnerName.parse(runner.name), private_options(runner)
    modifiers = []
    for modifier in name.modifiers:
        option, is_option, _ = modifier.partition("=")
        modifiers.append(
            f"{option}={WITHHELD}" if is_option and option.partition(".")[0] in private else modifier
        )
    return replace(name, modifiers=tuple(modifiers))


def recorded_options(runner: Runner) -> dict[str, Any]:
    """For a journal, which may well be shared."""
    own = {option: value for option, value in runner.options.items() if option not in _OURS}
    return {option: value if is_public(runner, option) else WITHHELD for option, value in own.items()}


def options_digest(runner: Runner) -> str:
    private = {option: value for option, value in private_options(runner).items() if option not in _OURS}
    return hashlib.sha256(repr(sorted(private.items())).encode()).hexdigest()[:4] if private else ""


def without_secrets(message: str, runner: Runner) -> str:
    """A backend may quote what it was given."""
    variables = {} if runner.is_built_in else runner.settings.environment
    private = [value for option, value in private_options(runner).items() if option not in _OURS]
    for text in sorted(_texts([private, variables]), key=len, reverse=True):
        if len(text) >= _SHORTEST_SECRET:
            message = message.replace(text, WITHHELD)
    return message


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    else:
        yield str(value)
