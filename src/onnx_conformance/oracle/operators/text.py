"""Operators on strings and on sequences of tokens."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, rounded, unspecified
from onnx_conformance.oracle.meanings import Tensor, defines


@defines("StringConcat")
def string_concat(x: Tensor, y: Tensor) -> Tensor:
    return x + y


@defines("RegexFullMatch")
def regex_full_match(x: Tensor, *, pattern: str = "") -> Tensor:
    """The text names RE2, which reads much of its syntax otherwise than Python's `re`."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(f"RE2 does not take the pattern {pattern!r}") from error
    return np.array([compiled.fullmatch(text) is not None for text in x.flat], bool).reshape(x.shape)


@defines("StringNormalizer")
def string_normalizer(
    x: Tensor,
    *,
    case_change_action: str,
    is_case_sensitive: int,
    locale: str | None,
    stopwords: list[str] | None,
) -> Tensor:
    words, stopwords = x.reshape(-1).tolist(), stopwords or []
    unspecified("the name of a locale depends on the environment", bool(locale))
    unspecified("whether all of no elements are dropped", not words)
    if case_change_action != "NONE" or (stopwords and not is_case_sensitive):
        letters = set("".join(words + stopwords))
        unspecified("a letter with no one partner in the other case", any(map(_has_special_case, letters)))
    key = str if is_case_sensitive else str.lower
    dropped = set(map(key, stopwords))
    change = {"LOWER": str.lower, "UPPER": str.upper}.get(case_change_action, str)
    kept = [change(word) for word in words if key(word) not in dropped]
    return np.array(kept or [""], object).reshape(*x.shape[:-1], -1)


def _has_special_case(letter: str) -> bool:
    """Such as ß, whose capital is SS, and Σ, which has another small form at the end of a word."""
    return letter == "Σ" or len(letter.swapcase()) > 1 or letter.swapcase().swapcase() != letter


@defines("StringSplit")
def string_split(x: Tensor, *, delimiter: str | None, maxsplit: int = -1) -> tuple[Tensor, Tensor]:
    texts = x.reshape(-1).tolist()
    pieces = [text.split(delimiter or None, maxsplit) for text in texts]
    if delimiter:
        unspecified("whether the empty string has one substring or none", "" in texts)
    else:
        spaces = {c for c in "".join(texts) if c.isspace()}
        unspecified("which characters beyond ASCII's six are whitespace", not spaces <= set(" \t\n\v\f\r"))
        unspecified(
            "whether the suffix after the last split keeps its trailing whitespace",
            any(row and row[-1][-1].isspace() for row in pieces),
        )
    width = max(map(len, pieces), default=0)
    y = np.array([row + [""] * (width - len(row)) for row in pieces], object)
    return y.reshape(*x.shape, width), np.array([len(row) for row in pieces], np.int64).reshape(x.shape)


@defines("TfIdfVectorizer")
def tf_idf_vectorizer(
    x: Tensor,
    *,
    mode: str,
    min_gram_length: int,
    max_gram_length: int,
    max_skip_count: int,
    ngram_counts: list[int],
    ngram_indexes: list[int],
    pool_int64s: list[int] | None,
    pool_strings: list[str] | None,
    weights: list[float] | None,
) -> Bounded:
    pool = pool_strings or pool_int64s or []
    grams = [
        tuple(pool[i : i + n])
        for n, (start, end) in enumerate(pairwise([*ngram_counts, len(pool)]), 1)
        for i in range(start, end, n)
    ]
    unspecified("two n-grams share a coordinate", len(set(ngram_indexes)) < len(ngram_indexes))
    rows = np.atleast_2d(x).tolist()
    y = np.zeros((len(rows), max(ngram_indexes) + 1))
    for out, row in zip(y, rows, strict=True):
        found = Counter(
            tuple(row[i : i + (n - 1) * stride + 1 : stride])
            for n in range(min_gram_length, max_gram_length + 1)
            for stride in range(1, min(max_skip_count, len(row)) + 2 if n > 1 else 2)
            for i in range(len(row) - (n - 1) * stride)
        )
        counts = np.array([found[gram] for gram in grams])
        scale = 1 if mode == "TF" or not weights else np.array(weights)
        np.add.at(out, ngram_indexes, scale * (np.minimum(counts, 1) if mode == "IDF" else counts))
    # A backend may add the weight once for each occurrence.
    ulps = x.shape[-1] if mode == "TFIDF" else 0
    return rounded(y, ulps * (y != 0)).reshape((*x.shape[:-1], y.shape[1]))
