"""From raw images, sound, text and tables to features, inside the graph."""

import numpy as np
from onnx import parser

from onnx_conformance.cases import Draw, Program, Topic, constant, graph, grid, node
from onnx_conformance.spec.types import number_of

from .layers import number

preprocessing = Topic("Preprocessing")


@preprocessing.cases(grid(source=["pixels", "file"]), opsets=(20,))
def image(draw: Draw, source: str) -> Program:
    """An image is decoded, resized to its shorter side, cropped, normalised and put channels first."""
    pixels = draw.of("uint8").integers((18, 24, 3), 0, 255)
    file = np.frombuffer(b"P6 24 18 255\n" + pixels.tobytes(), np.uint8)
    x = node("Cast", node("ImageDecoder", file) if source == "file" else pixels, to=number_of(draw.dtype))
    x = node("Resize", x, sizes=[12, 12], axes=[0, 1], mode="linear", keep_aspect_ratio_policy="not_smaller")
    x = node("CenterCropPad", x, shape=[10, 10], axes=[0, 1])
    x = node("Div", node("Sub", x, number(draw, [124, 116, 104])), number(draw, [58.4, 57.1, 57.4]))
    return graph(draw, node("Unsqueeze", node("Transpose", x, perm=[2, 0, 1]), axes=[0]))


@preprocessing.cases(opsets=(17,))
def audio(draw: Draw) -> Program:
    """Sound is windowed and transformed, and its power is summed in mel bands.

    The bands are stored, because the text of MelWeightMatrix does not fix their values.
    """
    length = constant(np.array(32))
    spectrum = node(
        "STFT", draw.tensor((1, 128, 1)), constant(np.array(16)), node("HannWindow", length), length
    )
    edges, bins = np.array([0, 1, 2, 4, 7, 11, 16]), np.arange(17)[:, None]
    rising, falling = (bins - edges[:-2]) / np.diff(edges)[:-1], (edges[2:] - bins) / np.diff(edges)[1:]
    bands = number(draw, np.minimum(rising, falling).clip(0))
    power = node("MatMul", node("ReduceSumSquare", spectrum, axes=[-1], keepdims=0), bands)
    return graph(draw, node("Log", node("Add", power, number(draw, 0.01))))


@preprocessing.cases(opsets=(20,))
def text(draw: Draw) -> Program:
    """Blank entries are dropped and the rest split, and their words and pairs of words are counted and weighted."""
    sentences = np.array(["the cat sat on the mat", "n/a", "a dog and the cat", "mat"], object)
    words = node(
        "StringSplit", node("StringNormalizer", sentences, stopwords=["n/a"], is_case_sensitive=1), outputs=2
    )
    counts = node(
        "TfIdfVectorizer",
        words[0],
        mode="TFIDF",
        min_gram_length=1,
        max_gram_length=2,
        max_skip_count=0,
        pool_strings=["cat", "dog", "mat", "the", "the", "cat", "the", "mat"],
        ngram_counts=[0, 4],
        ngram_indexes=list(range(6)),
        weights=[1.25, 2.0, 1.25, 0.5, 1.5, 2.0],
    )
    return graph(draw, node("LpNormalization", counts, axis=1), words[1])


TABULAR = """
<ir_version: 8, opset_import: ["": 18, "ai.onnx.ml": 2]>
table (float[6, 2] numbers, string[6] city) => (float[6, 5] features, float[3, 2] means)
<float[3, 2] zeros = {0, 0, 0, 0, 0, 0}, int64[1] rows = {0}, int64[1] columns = {1}> {
    filled = ai.onnx.ml.Imputer <imputed_value_floats = [40.0, 1.5], replaced_value_float = nan> (numbers)
    scaled = ai.onnx.ml.Scaler <offset = [40.0, 1.5], scale = [0.125, 2.0]> (filled)
    codes = ai.onnx.ml.LabelEncoder <keys_strings = ["Lima", "Oslo", "Pune"], values_int64s = [0, 1, 2]> (city)
    one_hot = ai.onnx.ml.OneHotEncoder <cats_int64s = [0, 1, 2]> (codes)
    features = Concat <axis = 1> (scaled, one_hot)
    groups = Unsqueeze (codes, columns)
    sums = ScatterND <reduction = "add"> (zeros, groups, filled)
    counts = ReduceSum (one_hot, rows)
    sizes = Transpose (counts)
    means = Div (sums, sizes)
}
"""


@preprocessing.cases(opsets=(18,))
def tabular(draw: Draw) -> Program:
    """Columns are imputed, scaled and encoded, and the rows are grouped by a category and averaged."""
    numbers = draw.uniform((6, 2), 1, 2) * draw.array([30, 1])
    numbers[1, 0] = numbers[4, 1] = np.nan
    city = np.array(["Oslo", "Lima", "Oslo", "Pune", "Lima", "Oslo"], object)
    return Program(parser.parse_model(TABULAR), [{"numbers": numbers, "city": city}])
