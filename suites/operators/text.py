"""Operators on strings and on sequences of tokens."""

from typing import Any

import numpy as np

from onnx_conformance.cases import LEAD, Call, Draw, Op, call, constant, grid

from ..copying import Shape
from ..shapes import BROADCASTS, SHAPES

string_concat = Op("StringConcat")


@string_concat.cases()
def basic(draw: Draw) -> Call:
    """Each string of Y is appended to that of X."""
    return call(draw.tensor((3, 7)), draw.tensor((3, 7)))


@string_concat.cases(grid(shapes=BROADCASTS | {"scalars": ((), ())}))
def broadcast(draw: Draw, shapes: tuple[Shape, Shape]) -> Call:
    """Either operand, or both, is stretched along its dimensions of size 1, as in NumPy."""
    return call(*map(draw.tensor, shapes))


@string_concat.cases(grid(const=[False, True]))
def verbatim(draw: Draw, const: bool) -> Call:
    """Nothing is trimmed or normalised: not spaces, a combining accent, or a NUL inside a string."""
    return call(
        draw.array([" a ", "e", "a\0b", "🙂"]), constant(draw.array([" ", "\u0301", "c", "\n"]), const)
    )


string_normalizer = Op("StringNormalizer")
DAYS = ["Monday", "the", "TUESDAY", "The", "the end", "and", "monday"]


@string_normalizer.cases(
    grid(case_change_action=[None, "LOWER", "UPPER", "NONE"], is_case_sensitive=[1, None, 0])
)
def stopwords(draw: Draw, **attributes: Any) -> Call:
    """Whole strings that are stop words are dropped, by default in any case. Only then is the case changed."""
    return call(draw.array(DAYS), stopwords=["the", "Monday"], **attributes)


@string_normalizer.cases(grid(shape={"vector": (-1,), "row": (1, -1)}, dropped=["none", "some", "all"]))
def shapes(draw: Draw, shape: Shape, dropped: str) -> Call:
    """The output has the input's rank. If everything is dropped, one empty string remains."""
    words = {"none": None, "some": DAYS[:2], "all": DAYS}[dropped]
    return call(draw.array(DAYS).reshape(shape), stopwords=words, is_case_sensitive=1)


@string_normalizer.cases()
def empty_strings(draw: Draw) -> Call:
    """An empty string that is no stop word is kept."""
    return call(draw.array(["a", "", "b", ""]), stopwords=["b"], is_case_sensitive=1)


@string_normalizer.cases(grid(case_change_action=["NONE", "LOWER", "UPPER"]))
def beyond_ascii(draw: Draw, case_change_action: str) -> Call:
    """Strings are UTF-8, and letters beyond ASCII have a case too."""
    x = draw.array(["École", "Понедельник", "日本語", "naïve"])
    return call(x, case_change_action=case_change_action, is_case_sensitive=1)


@string_normalizer.cases()
def sharp_s(draw: Draw) -> Call:
    """The capital of ß may be SS, or the letter may stay."""
    return call(draw.array(["grüßen"]), case_change_action="UPPER")


@string_normalizer.cases(grid(locale=["en_US.UTF-8", "tr_TR.UTF-8"]))
def locales(draw: Draw, locale: str) -> Call:
    """`locale` names the rules for changing case. In Turkish the capital of i has a dot."""
    return call(draw.array(["istanbul"]), case_change_action="UPPER", locale=locale)


string_split = Op("StringSplit")


@string_split.cases(
    grid(
        delimiter={
            "comma": ",",
            "space": " ",
            "two": "ab",
            "overlapping": "aa",
            "dot": ".",
            "multibyte": "、",
        },
        maxsplit=[None, 1, 0, 9],
    )
)
def delimited(draw: Draw, delimiter: str, maxsplit: int | None) -> Call:
    """Each delimiter splits, from the left and at most `maxsplit` times. Rows are padded with empty strings."""
    texts = [["x|yy|z", "whole"], ["|x||y|", "|a|"]]
    x = draw.array([[text.replace("|", delimiter) for text in row] for row in texts])
    return call(x, delimiter=delimiter, maxsplit=maxsplit, outputs=2)


@string_split.cases(grid(delimiter={"omitted": None, "empty": ""}, maxsplit=[None, 1]))
def spaces(draw: Draw, delimiter: str | None, maxsplit: int | None) -> Call:
    """Without a delimiter, a run of whitespace splits once, and that at either end is dropped."""
    return call(
        draw.array(["a b  c", "  a   b", "word ", "   ", ""]),
        delimiter=delimiter,
        maxsplit=maxsplit,
        outputs=2,
    )


@string_split.cases(grid(space={"tab": "\t", "newline": "\n", "ideographic": "\u3000"}))
def whitespace(draw: Draw, space: str) -> Call:
    """Whitespace is more than the space character."""
    return call(draw.array([f"a{space}b {space}c"]), outputs=2)


@string_split.cases(grid(shape={"scalar": (), "rank3": (2, 1, 2), "empty": (0,)}), name="shapes")
def split_shapes(draw: Draw, shape: Shape) -> Call:
    """The counts have the shape of the input, and the substrings one more axis."""
    return call(np.full(shape, "a,b", object), delimiter=",", outputs=2)


@string_split.cases()
def empty_string(draw: Draw) -> Call:
    """The empty string may have one substring or none."""
    return call(draw.array(["", "a,b"]), delimiter=",", outputs=2)


@string_split.cases()
def suffix(draw: Draw) -> Call:
    """What follows the last split may keep its trailing whitespace."""
    return call(draw.array(["a b c  "]), maxsplit=1, outputs=2)


regex_full_match = Op("RegexFullMatch")
PATTERNS = {
    "ordinary": (r"[a-z]+\.(com|org)", ["onnx.org", "onnx.organ", "www.onnx.com", "ONNX.com", ""]),
    "alternatives": (r"a|ab|abc", ["a", "ab", "abc", "abcd", "b"]),
    "counted": (r"(?:ab){2,3}?c*", ["ab", "abab", "abababcc", "abababab"]),
    "empty": ("", ["", "a"]),
    "code-points": (r".{2}", ["ab", "日本", "é", "🙂x", "a\n"]),
    "newline": (r"^a$\n?", ["a", "a\n"]),
    "flags": (r"a(?i)bé(?s:.)", ["aBÉ\n", "Abéx", "abéx"]),
    "ascii-classes": (r"\d\w\s", ["1a ", "٣a ", "1é ", "1a\u00a0", "1_\t"]),
    "posix-classes": (r"[[:alpha:]][^[:digit:]]", ["ab", "a1", "1a", ":]"]),
    "unicode-classes": (r"\p{Lu}\pL+", ["Onnx", "École", "onnx", "O1"]),
    "escapes": (r"\Qa.b\E\x{e9}\z", ["a.bé", "axbé"]),
}


@regex_full_match.cases(grid(pattern=PATTERNS))
def syntax(draw: Draw, pattern: tuple[str, list[str]]) -> Call:
    """The whole string must match the pattern, which means what it does in RE2."""
    return call(draw.array(pattern[1]), pattern=pattern[0])


@regex_full_match.cases(grid(shape=SHAPES), name="shapes")
def matched_shapes(draw: Draw, shape: Shape) -> Call:
    """The output has the shape of the input, whatever its rank and size."""
    return call(draw.tensor(shape), pattern="[ -~]*")


tf_idf = Op("TfIdfVectorizer")
TOKENS: dict[str, list[Any]] = {
    "string": ["a", "A", "日本", "a b"],
    "int32": [7, -2, 0, 5],
    "int64": [7, 2**53, 2**53 + 1, 7 + 2**32],
}
POOL = [[0], [2], [0, 1], [1, 1], [2, 0], [0, 1, 2], [1, 1, 1], [0, 2, 1]]
TEXT = [[0, 1, 2, 0, 1, 1, 1, 3, 0], [1, 0, 1, 2, 1, 1, 2, 2, 0]]
WEIGHTS = [0.5, 3.0, 1.5, 0.25, 2.0, 0.75, 4.0, 1.25]


def vectorized(draw: Draw, text: Any = TEXT, pool: list[list[int]] = POOL, **attributes: Any) -> Call:
    """The text and the pool number four tokens. In int64, int32 confuses one pair and float64 another."""
    tokens = draw.array(TOKENS[draw.type])
    usual = {
        "mode": "TF",
        "min_gram_length": 1,
        "max_gram_length": 3,
        "max_skip_count": 0,
        "ngram_counts": [sum(len(gram) for gram in pool if len(gram) < n) for n in (1, 2, 3)],
        "ngram_indexes": list(range(len(pool))),
        "pool_strings" if draw.type == "string" else "pool_int64s": tokens[np.concatenate(pool)].tolist(),
    }
    return call(tokens[np.array(text, int)], **(usual | attributes))


@tf_idf.cases(name="basic")
def counts(draw: Draw) -> Call:
    """Each row counts the pool's n-grams that it holds. No n-gram runs from one row into the next."""
    return vectorized(draw)


@tf_idf.cases(
    grid(lengths=[(1, 3), (1, 1), (2, 2), (2, 3)], max_skip_count=[1, 0, 20]), types={"int64", "string"}
)
def skips(draw: Draw, lengths: tuple[int, int], max_skip_count: int) -> Call:
    """Only n-grams of the given lengths count, with every skip up to the greatest. A 1-gram counts once."""
    return vectorized(
        draw, min_gram_length=lengths[0], max_gram_length=lengths[1], max_skip_count=max_skip_count
    )


@tf_idf.cases(grid(mode=["TFIDF", "IDF", "TF"], weights={"given": WEIGHTS, "omitted": None}), types=LEAD)
def modes(draw: Draw, mode: str, weights: list[float] | None) -> Call:
    """IDF caps each count at 1. IDF and TFIDF then multiply by the weights, which TF ignores."""
    return vectorized(draw, mode=mode, weights=weights)


@tf_idf.cases(types=LEAD)
def coordinates(draw: Draw) -> Call:
    """The i-th n-gram is counted at `ngram_indexes[i]`, and the greatest index gives the output's length."""
    return vectorized(draw, ngram_indexes=[9, 0, 4, 2, 11, 1, 3, 6])


@tf_idf.cases(types=LEAD)
def weighted_coordinates(draw: Draw) -> Call:
    """The i-th weight belongs to the i-th n-gram of the pool, wherever that is counted."""
    return vectorized(draw, mode="TFIDF", weights=WEIGHTS, ngram_indexes=[7, 0, 4, 2, 5, 1, 3, 6])


@tf_idf.cases(types=LEAD)
def no_unigrams(draw: Draw) -> Call:
    """The pool may have no n-grams of some length."""
    return vectorized(draw, pool=POOL[2:])


@tf_idf.cases(
    grid(
        text={
            "vector": TEXT[0],
            "one-row": TEXT[:1],
            "short": [[0], [2]],
            "empty": [],
            "empty-rows": [[], []],
        }
    ),
    types=LEAD,
    name="shapes",
)
def text_shapes(draw: Draw, text: Any) -> Call:
    """A vector gives a vector and a matrix a matrix, even if a row is shorter than an n-gram."""
    return vectorized(draw, text)
