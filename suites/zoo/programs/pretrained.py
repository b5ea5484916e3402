"""A network with its published weights, for benchmarks/zoo_twins.py. The zoo itself downloads nothing."""

from importlib import import_module
from typing import Any

from .torch_networks import Program


def published(class_name: str, repository: str, **options: Any) -> Any:
    return getattr(import_module("transformers"), class_name).from_pretrained(repository, **options)


def program_of(network: Any, call: Any, example: Any) -> Any:
    return Program(network, call).eval()
