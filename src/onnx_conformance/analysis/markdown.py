"""Markdown in which what a backend or a user wrote stays text."""

import re


def markdown_text(words: str) -> str:
    words = re.sub(
        r"[\\`*\[\]|~$!@#]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(words.split())
    )
    return words.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown_table(lines: list[list[str]], rule: str) -> str:
    header, *body = ("| " + " | ".join(map(markdown_text, line)) + " |" for line in lines)
    return "\n".join([header, "|---" + f"|{rule}" * (len(lines[0]) - 1) + "|", *body])
