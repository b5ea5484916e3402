"""Keras layers, with channels last as they are by default, and the ways to make a model of them."""

from collections.abc import Iterator

from onnx_conformance.cases.scripts import Script

from .modules import batches, with_profiles
from .writing import group, suffix

_ROWS, _SERIES, _IMAGES, _VOLUMES = (
    "normal(N, 6)",
    "normal(N, 5, 4)",
    "normal(N, 7, 8, 4)",
    "normal(N, 4, 5, 6, 2)",
)
_ACTIVATIONS = (
    "elu selu gelu silu mish softplus softsign hard_sigmoid hard_silu relu6 exponential log_softmax"
)

# The inputs, with N for the batch, and the layers. Those after a `|` are only in the full profile.
_TABLE: list[tuple[str, list[str]]] = [
    (
        _ROWS,
        ["Dense(3)", "Dense(3, activation='softmax', use_bias=False)", "Dropout(0.5)", "RepeatVector(2)"],
    ),
    (
        _ROWS,
        ["ReLU(max_value=1.0, negative_slope=0.1, threshold=0.2)", "LeakyReLU(0.2)", "PReLU()", "ELU(0.5)"],
    ),
    (
        _ROWS,
        ["Softmax()", "Reshape((2, 3))", "UnitNormalization()", "Rescaling(0.5, offset=1.0)", "|", "ReLU()"],
    ),
    (
        _ROWS,
        [
            "Activation(activation='gelu')",
            "Normalization(mean=1.0, variance=4.0)",
            "Discretization([-1.0, 0.5])",
        ],
    ),
    (_ROWS, ["|", *(f"Activation(activation='{name}')" for name in _ACTIVATIONS.split() if name != "gelu")]),
    (_ROWS, ["Lambda(lambda x: x * 2 + tf.sin(x))", "|", "GaussianNoise(0.5)", "Identity()"]),
    ("indices(9, N, 5, dtype='int32')", ["Embedding(9, 4)", "CategoryEncoding(9, output_mode='multi_hot')"]),
    (_SERIES, ["Dense(units=3)", "TimeDistributed(layers.Dense(3))", "EinsumDense('abc,cd->abd', (5, 3))"]),
    (_SERIES, ["LSTM(3)", "GRU(3)", "SimpleRNN(3)", "LSTM(3, return_sequences=True, return_state=True)"]),
    (_SERIES, ["Bidirectional(layers.LSTM(3))", "Bidirectional(layers.LSTM(3, return_sequences=True))"]),
    (_SERIES, ["|", "Bidirectional(layers.GRU(3), merge_mode='sum')", "GRU(3, reset_after=False)"]),
    (
        _SERIES,
        [
            "|",
            "LSTM(3, go_backwards=True)",
            "LSTM(3, unroll=True)",
            "RNN([layers.LSTMCell(3), layers.GRUCell(2)])",
        ],
    ),
    (
        _SERIES,
        [
            "Conv1D(3, 2)",
            "Conv1D(3, 2, padding='causal', dilation_rate=2)",
            "MaxPooling1D()",
            "Permute((2, 1))",
        ],
    ),
    (
        _SERIES,
        ["|", "SeparableConv1D(3, 2)", "Conv1DTranspose(3, 2)", "AveragePooling1D(2)", "UpSampling1D()"],
    ),
    (_SERIES, ["LayerNormalization()", "GlobalAveragePooling1D()", "Masking()", "|", "RMSNormalization()"]),
    (_SERIES, ["|", "GlobalMaxPooling1D()", "ZeroPadding1D()", "Cropping1D()", "DepthwiseConv1D(2)"]),
    (_IMAGES, ["Conv2D(3, 3)", "Conv2D(3, 2, strides=2, padding='same')", "Conv2D(3, 3, dilation_rate=2)"]),
    (_IMAGES, ["Conv2D(4, 3, groups=2)", "DepthwiseConv2D(3, depth_multiplier=2)", "SeparableConv2D(3, 3)"]),
    (_IMAGES, ["Conv2DTranspose(3, 3, strides=2, padding='same')", "|", "Conv2DTranspose(3, 2, strides=3)"]),
    (
        _IMAGES,
        ["MaxPooling2D()", "AveragePooling2D(3, padding='same')", "|", "MaxPooling2D(3, padding='same')"],
    ),
    (_IMAGES, ["GlobalAveragePooling2D()", "BatchNormalization()", "GroupNormalization(2)", "Flatten()"]),
    (
        _IMAGES,
        ["UpSampling2D()", "UpSampling2D(interpolation='bilinear')", "Resizing(5, 11)", "ZeroPadding2D()"],
    ),
    (
        _IMAGES,
        ["|", *(f"Resizing(5, 11, interpolation='{mode}')" for mode in ("nearest", "bicubic", "area"))],
    ),
    (
        _IMAGES,
        [
            "Cropping2D(1)",
            "|",
            "CenterCrop(4, 4)",
            "GlobalMaxPooling2D(keepdims=True)",
            "AveragePooling2D(2)",
        ],
    ),
    (_VOLUMES, ["Conv3D(2, 2)", "TimeDistributed(layer=layers.Conv2D(2, 2))", "|", "ConvLSTM2D(2, 2)"]),
    (_VOLUMES, ["|", "Conv3DTranspose(2, 2)", "MaxPooling3D()", "AveragePooling3D(2)", "UpSampling3D()"]),
]
_MERGES = ["Add()", "Concatenate()", "Dot(2)", "Attention()", "Multiply()", "|", "Subtract()", "Average()"]
_MERGES += ["Maximum()", "Minimum()", "AdditiveAttention()", "Dot(2, normalize=True)"]
_SMOKE = {"Dense(3)", "Conv2D(3, 3)", "BatchNormalization()", "MaxPooling2D()", "LSTM(3)", "Add()"}

_LAYERS = "layers.Dense(4, activation='relu'), layers.Dense(2)"
_MODELS = {
    "Sequential": f"program = keras.Sequential([keras.Input((6,)), {_LAYERS}])\n",
    "Model/style:functional": (
        "x = keras.Input((6,))\nhidden = layers.Dense(4)(x)\n"
        "program = keras.Model(x, [layers.Dense(2)(hidden), layers.ReLU()(hidden)])\n"
    ),
    "Model/style:nested": (
        f"x = keras.Input((6,))\nprogram = keras.Model(x, keras.Sequential([{_LAYERS}])(x))\n"
    ),
    "Model/style:subclass": (
        "class Program(keras.Model):\n    def __init__(self):\n        super().__init__()\n"
        "        self.dense = layers.Dense(6)\n\n    def call(self, x):\n        return x + self.dense(x)\n\n\n"
        "program = Program()\n"
    ),
}
BICUBIC = "step = 0.005  # TensorFlow takes its weights from a table of 1,024 positions.\n"
_IMPORT = "from keras import layers\n"
_REQUIREMENT = "The model gives the layer's answers in inference, at any batch size."


def _entry(name: str, arguments: str, expression: str, profile: str = "core") -> Script:
    """`expression` makes the output from the Keras inputs `x`, of which there is a list if there are several."""
    is_several = arguments.count("N") > 1
    declare = "[keras.Input(a.shape[1:], dtype=a.dtype.name) for a in inputs[0][0]]"
    if not is_several:
        declare = "keras.Input(inputs[0][0].shape[1:], dtype=inputs[0][0].dtype.name)"
    data = batches(f"[{arguments}]" if is_several else arguments)
    source = f"{_IMPORT}{data}x = {declare}\nprogram = trained(keras.Model(x, {expression}))\n"
    source += BICUBIC * ("bicubic" in expression)
    return Script(name, _REQUIREMENT, {"tensorflow": source}, profile=profile)


@group("Keras")
def keras_layers() -> Iterator[Script]:
    pair = f"{_SERIES}, {_SERIES}"
    for arguments, calls in (*_TABLE, (pair, _MERGES)):
        for call, profile in with_profiles(calls, _SMOKE):
            yield _entry(call.partition("(")[0] + suffix(call), arguments, f"layers.{call}(x)", profile)
    yield _entry("stack", pair, "keras.ops.stack(x, axis=1)")
    yield _entry("Lambda/function:stack", pair, "layers.Lambda(lambda pair: tf.stack(pair, axis=-1))(x)")
    yield _entry("MultiHeadAttention", pair, "layers.MultiHeadAttention(2, 3)(*x)")
    yield _entry(
        "MultiHeadAttention/causal:true", pair, "layers.MultiHeadAttention(2, 3)(*x, use_causal_mask=True)"
    )
    masked = "layers.LSTM(3)(layers.Embedding(3, 4, mask_zero=True)(x))"
    yield _entry("LSTM/masked:true", "indices(3, N, 5, dtype='int32')", masked)
    for name, source in _MODELS.items():
        yield Script(name, _REQUIREMENT, {"tensorflow": _IMPORT + source + batches(_ROWS)})
