"""The common modules of torch.nn, with each option that changes their values, and a dynamic batch."""

from collections.abc import Iterator

from onnx_conformance.cases.scripts import Script

from .writing import group, inputs, suffix

_ROWS, _SERIES, _IMAGES, _VOLUMES = (
    "normal(N, 6)",
    "normal(N, 4, 9)",
    "normal(N, 4, 7, 8)",
    "normal(N, 4, 4, 5, 6)",
)
_TOKENS = "normal(N, 5, 8)"
_LAYER = "8, 2, 16, batch_first=True"

# The inputs, with N for the batch, and the modules. Those after a `|` are only in the full profile.
_TABLE: list[tuple[str, list[str]]] = [
    (_ROWS, ["Linear(6, 3)", "Identity()", "Dropout()", "Softmax(1)", "LogSoftmax(-1)", "GLU()", "PReLU(6)"]),
    (_ROWS, ["ReLU()", "GELU()", "SiLU()", "LeakyReLU(0.2)", "|", "Linear(6, 3, bias=False)", "Softmin(0)"]),
    (_ROWS, ["|", "ReLU6()", "ELU(0.5)", "CELU(2.0)", "SELU()", "Mish()", "Sigmoid()", "Tanh()", "RReLU()"]),
    (_ROWS, ["|", "Hardswish()", "Hardsigmoid()", "Hardtanh(-0.5, 0.75)", "Hardshrink()", "Softshrink()"]),
    (_ROWS, ["|", "Softsign()", "Tanhshrink()", "LogSigmoid()", "Threshold(0.1, -2.0)", "AlphaDropout()"]),
    (_ROWS, ["Softplus(beta=2.0, threshold=1.0)", "|", "Softplus()", "GELU(approximate='tanh')"]),
    (f"{_ROWS}, {_ROWS}", ["Bilinear(6, 6, 3)", "|", "CosineSimilarity()", "PairwiseDistance()"]),
    (
        f"{_ROWS}, {_ROWS}",
        ["MSELoss()", "|", "L1Loss(reduction='sum')", "HuberLoss()", "SmoothL1Loss(beta=0.5)"],
    ),
    (f"{_ROWS}, uniform(0, 1, N, 6)", ["|", "BCEWithLogitsLoss()", "KLDivLoss(reduction='batchmean')"]),
    (
        f"{_ROWS}, indices(6, N)",
        ["CrossEntropyLoss()", "CrossEntropyLoss(label_smoothing=0.2)", "|", "NLLLoss()"],
    ),
    ("indices(9, N, 5)", ["Embedding(9, 4)", "EmbeddingBag(9, 4)", "|", "Embedding(9, 4, padding_idx=0)"]),
    (
        "indices(9, N, 5)",
        ["|", "EmbeddingBag(9, 4, mode='max')", "EmbeddingBag(9, 4, mode='sum', padding_idx=1)"],
    ),
    (_SERIES, ["Conv1d(4, 3, 3)", "BatchNorm1d(4)", "MaxPool1d(2)", "AvgPool1d(3)", "|", "LPPool1d(2, 2)"]),
    (_SERIES, ["|", "ConvTranspose1d(4, 3, 3, stride=2)", "InstanceNorm1d(4)", "AdaptiveAvgPool1d(3)"]),
    (
        _SERIES,
        [
            "|",
            "AdaptiveMaxPool1d(3)",
            "ReflectionPad1d(2)",
            "CircularPad1d(2)",
            "ConstantPad1d((1, -2), 3.5)",
        ],
    ),
    (_SERIES, ["|", "Upsample(scale_factor=1.5, mode='linear')", "Unflatten(2, (3, 3))"]),
    (
        _IMAGES,
        [
            "Conv2d(4, 3, 3)",
            "Conv2d(4, 4, 3, stride=2, padding=1, groups=2)",
            "Conv2d(4, 3, 2, padding='same')",
        ],
    ),
    (_IMAGES, ["|", "Conv2d(4, 3, 3, dilation=2)", "Conv2d(4, 8, 3, groups=4, bias=False)"]),
    (
        _IMAGES,
        [
            "|",
            *(
                f"Conv2d(4, 3, 3, padding=1, padding_mode='{m}')"
                for m in ("reflect", "replicate", "circular")
            ),
        ],
    ),
    (
        _IMAGES,
        ["ConvTranspose2d(4, 3, 3, stride=2, output_padding=1)", "|", "ConvTranspose2d(4, 2, 2, groups=2)"],
    ),
    (_IMAGES, ["MaxPool2d(2)", "MaxPool2d(3, ceil_mode=True)", "MaxPool2d(2, return_indices=True)"]),
    (_IMAGES, ["|", "MaxPool2d(2, dilation=2)", "MaxPool2d(3, stride=2, padding=1)", "LPPool2d(2, 2)"]),
    (
        _IMAGES,
        [
            "AvgPool2d(2)",
            "AvgPool2d(2, divisor_override=1)",
            "AvgPool2d(3, padding=1, count_include_pad=False)",
        ],
    ),
    (
        _IMAGES,
        ["|", "AvgPool2d(3, padding=1)", "AvgPool2d(3, ceil_mode=True)", "AvgPool2d(3, divisor_override=4)"],
    ),
    (
        _IMAGES,
        ["AdaptiveAvgPool2d(output_size=1)", "AdaptiveAvgPool2d(output_size=3)", "|", "AdaptiveMaxPool2d(1)"],
    ),
    (
        _IMAGES,
        ["BatchNorm2d(4)", "GroupNorm(2, 4)", "InstanceNorm2d(4, affine=True)", "LocalResponseNorm(3)"],
    ),
    (_IMAGES, ["|", "BatchNorm2d(4, eps=0.1, affine=False)", "BatchNorm2d(4, track_running_stats=False)"]),
    (
        _IMAGES,
        ["|", "InstanceNorm2d(4, track_running_stats=True)", "GroupNorm(4, 4, eps=0.1)", "Softmax2d()"],
    ),
    (_IMAGES, ["Flatten()", "PixelShuffle(2)", "Unfold(2)", "ReflectionPad2d(2)", "|", "ChannelShuffle(2)"]),
    (_IMAGES, ["|", "ZeroPad2d((1, 0, 2, 1))", "ReplicationPad2d(2)", "CircularPad2d(1)", "Dropout2d()"]),
    (_IMAGES, [f"Upsample(scale_factor=1.7, mode='{mode}')" for mode in ("nearest", "bilinear")]),
    (
        _IMAGES,
        [
            "|",
            *(f"Upsample(size=5, mode='{m}')" for m in ("nearest", "nearest-exact", "bilinear", "bicubic")),
        ],
    ),
    (_IMAGES, ["|", *(f"Upsample(size=9, mode='{m}', align_corners=True)" for m in ("bilinear", "bicubic"))]),
    ("normal(N, 2, 4, 6)", ["|", "PixelUnshuffle(2)"]),
    ("normal(N, 8, 9)", ["|", "Fold(4, 2)"]),
    (
        _VOLUMES,
        [
            "Conv3d(4, 2, 2)",
            "|",
            "ConvTranspose3d(4, 2, 2)",
            "MaxPool3d(2)",
            "AvgPool3d(2)",
            "BatchNorm3d(4)",
        ],
    ),
    (_VOLUMES, ["|", "AvgPool3d(2, divisor_override=1)", "AdaptiveAvgPool3d(1)", "InstanceNorm3d(4)"]),
    (_TOKENS, ["LayerNorm(8)", "RMSNorm(8)", "|", "LayerNorm((5, 8), eps=0.1)", "LayerNorm(8, bias=False)"]),
    (_TOKENS, [f"{name}(8, 3, batch_first=True)" for name in ("RNN", "GRU", "LSTM")]),
    (
        _TOKENS,
        ["LSTM(8, 3, num_layers=2, bidirectional=True, batch_first=True)", "|", "GRU(8, 3, bias=False)"],
    ),
    (
        _TOKENS,
        ["|", "LSTM(8, 3, proj_size=2, batch_first=True)", "GRU(8, 3, bidirectional=True, batch_first=True)"],
    ),
    (_TOKENS, ["|", "RNN(8, 3, nonlinearity='relu', batch_first=True)"]),
    (_ROWS, ["LSTMCell(6, 3)", "|", "GRUCell(6, 3)", "RNNCell(6, 3)"]),
    (", ".join([_TOKENS] * 3), ["MultiheadAttention(8, 2, batch_first=True)"]),
    (", ".join([_TOKENS] * 3), ["|", "MultiheadAttention(8, 2, add_bias_kv=True, batch_first=True)"]),
    (
        _TOKENS,
        [f"TransformerEncoderLayer({_LAYER})", "|", f"TransformerEncoderLayer({_LAYER}, norm_first=True)"],
    ),
    (f"{_TOKENS}, normal(N, 4, 8)", ["|", f"TransformerDecoderLayer({_LAYER})"]),
    (
        _IMAGES,
        ["Sequential(nn.Conv2d(4, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.Flatten(), nn.Linear(90, 2))"],
    ),
]
_SMOKE = {
    "Linear(6, 3)",
    "Conv2d(4, 3, 3)",
    "BatchNorm2d(4)",
    "LayerNorm(8)",
    "MaxPool2d(2)",
    "Embedding(9, 4)",
}


def with_profiles(calls: list[str], smoke: set[str]) -> Iterator[tuple[str, str]]:
    """Each call of a row, and the smallest profile that has it."""
    for position, call in enumerate(calls):
        if call != "|":
            yield call, "full" if "|" in calls[:position] else "smoke" if call in smoke else "core"


def batches(arguments: str) -> str:
    return inputs(*(arguments.replace("N", size) for size in ("3", "2", "1")))


@group("Modules")
def modules() -> Iterator[Script]:
    requirement = "The model gives the module's answers in evaluation mode, at any batch size."
    for arguments, calls in _TABLE:
        for call, profile in with_profiles(calls, _SMOKE):
            source = f"program = trained(nn.{call})\n{batches(arguments)}"
            name = call.partition("(")[0] + suffix(call.replace("batch_first=True", ""))
            yield Script(name, requirement, {"torch": source}, profile=profile)
