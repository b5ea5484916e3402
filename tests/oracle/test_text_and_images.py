import base64

import numpy as np
import pytest
from onnx import helper

from onnx_conformance.oracle import best_values
from onnx_conformance.suites.operators import images


def apply(operator, x, **attributes):
    node = helper.make_node(operator, ["x"], ["y"], **attributes)
    graph = helper.make_graph([node], "g", [], [helper.make_empty_tensor_value_info("y")])
    return best_values(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), {"x": x})[0]


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        (r"\d+", "12", "٣"),
        (r"a$\n?", "a", "a\n"),
        (r"(?m)a$\n^b", "a\nb", "ab"),
        (r"(a(?i)b)c", "aBc", "aBC"),
        (r"a{,2}", "a{,2}", "aa"),
        (r"[]a-c\W-]+", "]b- ", "d"),
        (r"[^[:^digit:]0]", "1", "0"),
        (r"\Q(.)\E+", "(.))", "(a)"),
        (r"(?<name>\x{65e5})\101\PL", "日A1", "日Aa"),
        (r"é\ba", "éa", "é a"),
        (r"(?i)i", "I", "İ"),
        (r"\p{Greek}", "\u1fbe", "a"),
    ],
)
def test_patterns_mean_what_they_do_in_re2(pattern, matching, other):
    assert apply("RegexFullMatch", np.array([matching, other], object), pattern=pattern).tolist() == [
        True,
        False,
    ]


def test_a_pattern_that_re2_lacks_is_a_bad_value():
    with pytest.raises(ValueError, match="RE2 does not take"):
        apply("RegexFullMatch", np.array(["aa"], object), pattern=r"(a)\1")


def test_stop_words_are_whole_strings_in_any_case_by_default():
    x = np.array(["The", "the end", "École"], object)
    assert apply("StringNormalizer", x, stopwords=["THE"], case_change_action="UPPER").tolist() == [
        "THE END",
        "ÉCOLE",
    ]


def test_a_weight_belongs_to_its_n_gram_and_not_to_its_coordinate():
    pool = {
        "pool_int64s": [94, 17, 17, 36],
        "ngram_counts": [0, 0],
        "ngram_indexes": [1, 0],
        "weights": [2.0, 5.0],
    }
    lengths = {"min_gram_length": 2, "max_gram_length": 2, "max_skip_count": 0}
    assert apply(
        "TfIdfVectorizer", np.array([94, 17, 36, 94, 17]), mode="TFIDF", **pool, **lengths
    ).tolist() == [5, 4]


def decode(stream, **attributes):
    return apply("ImageDecoder", np.frombuffer(stream, np.uint8), **attributes)


PIXELS = (np.arange(18).reshape(2, 3, 3) * 37 % 256).astype(np.uint8)
STREAMS = {encode.__name__: encode(PIXELS) for encode in (images.png, images.bmp, images.pnm, images.tiff)}
STREAMS |= {name: base64.b64decode(text) for name, text in images.LOSSLESS.items()}


@pytest.mark.parametrize("name", STREAMS)
def test_lossless_streams_give_back_their_pixels(name):
    assert decode(STREAMS[name], pixel_format="BGR").tolist() == PIXELS[..., ::-1].tolist()


def test_jpeg_chroma_is_interpolated_at_quarters():
    stream = images.jpeg([np.full((1, 4), 100), np.array([[128, 128]]), np.array([[108, 148]])])
    red = decode(stream)[0, 14:18, 0]
    assert red.tolist() == [round(100 + 1.402 * chroma) for chroma in (-20, -10, 10, 20)]
