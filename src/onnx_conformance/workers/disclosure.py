"""What may be shown of a runner's options. Any of them may be a secret, whatever it is called."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from onnx_conformance.spec.ids import RunnerName
from onnx_conformance.workers.runners import Runner

WITHHELD = "…"


def is_public(runner: Runner, option: str) -> bool:
    """Our own runners take no secrets, and a switch cannot hold one. The rest is for the runner's author to say."""
    is_switch = isinstance(runner.options.get(option), bool)
    return runner.is_built_in or is_switch or option in runner.settings.public_options


def private_options(runner: Runner) -> dict[str, Any]:
    return {option: value for option, value in runner.options.items() if not is_public(runner, option)}


def public_name(runner: Runner) -> RunnerName:
    """`NAME:OPTION=VALUE` puts a value in the runner's name."""
    name, private = RunnerName.parse(runner.name), private_options(runner)
    modifiers = []
    for modifier in name.modifiers:
        option, is_option, _ = modifier.partition("=")
        modifiers.append(f"{option}={WITHHELD}" if is_option and option in private else modifier)
    return replace(name, modifiers=tuple(modifiers))
