"""All that the commands print passes through here, since names and messages come from models and backends."""

import logging

import click

from onnx_conformance.texts import plain


def say(text: str, *, err: bool = False, nl: bool = True) -> None:
    click.echo(plain(text), err=err, nl=nl)  # noqa: TID251


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return plain(super().format(record))


def show_warnings() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter("%(message)s"))
    logging.basicConfig(handlers=[handler])
