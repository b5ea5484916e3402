"""Keras's applications and recurrent layers, through tf2onnx."""

from ..architectures import declare
from ..recipes import Export, Recipe, Source

KERAS = Source("keras", "tensorflow", ("seeds", "keras_networks"))
SCALED = "normal(batch, 32, 32, 3)"


def tf2onnx(opset: int = 15, shapes: str = "dynamic") -> Export:
    return Export("tf2onnx", opset, shapes)


def application(name: str, family: str, arguments: str, inputs: str, forms: str, *exports: Export) -> Recipe:
    return Recipe(
        name,
        KERAS,
        family,
        "image-classification",
        f"application({arguments})",
        inputs,
        "None",
        exports,
        forms,
    )


def sequence(name: str, task: str, layers: str, forms: str, *exports: Export) -> Recipe:
    return Recipe(
        name,
        KERAS,
        "recurrent",
        task,
        f"sequence_model({layers})",
        "tokens(batch, length)",
        "None",
        exports,
        forms,
    )


FIRST_STAGES = "blocks_args=first_stages(module_of('efficientnet').DEFAULT_BLOCKS_ARGS, 3)"
FUSED_STAGES = (
    "blocks_args=first_stages(module_of('efficientnet_v2').DEFAULT_BLOCKS_ARGS['efficientnetv2-b0'], 4)"
)

declare(
    application(
        "KerasMobileNet", "mobile-cnn", "'mobilenet.MobileNet', alpha=0.125", SCALED, "half", tf2onnx(13)
    ),
    application(
        "KerasMobileNetV3",
        "mobile-cnn",
        "'mobilenet_v3.MobileNetV3Small', alpha=0.25",
        "pixels(batch)",
        "simplified",
        tf2onnx(),
    ),
    application(
        "KerasResNet",
        "residual-cnn",
        "'resnet.ResNet', stacks('stack_residual_blocks_v1'), False, True",
        SCALED,
        "half static-qdq dynamic-int8",
        tf2onnx(),
        tf2onnx(11, "fixed"),
    ),
    application(
        "KerasResNetV2",
        "residual-cnn",
        "'resnet.ResNet', stacks('stack_residual_blocks_v2'), True, True",
        SCALED,
        "static-qdq simplified",
        tf2onnx(13),
    ),
    application(
        "KerasDenseNet",
        "residual-cnn",
        "'densenet.DenseNet', [1, 1, 1, 1]",
        SCALED,
        "half",
        tf2onnx(15, "fixed"),
    ),
    application(
        "KerasEfficientNet",
        "mobile-cnn",
        f"'efficientnet.EfficientNet', 0.25, 0.5, 32, {FIRST_STAGES}",
        "pixels(batch)",
        "half static-qdq",
        tf2onnx(),
    ),
    application(
        "KerasEfficientNetV2",
        "mobile-cnn",
        f"'efficientnet_v2.EfficientNetV2', 0.25, 0.3, 32, name='efficientnetv2-b0', {FUSED_STAGES}",
        "pixels(batch)",
        "dynamic-int8 simplified",
        tf2onnx(18),
    ),
    sequence(
        "KerasLstm",
        "token-classification",
        "layers.Bidirectional(layers.LSTM(12, return_sequences=True)), layers.Dense(9)",
        "simplified",
        tf2onnx(),
    ),
    sequence(
        "KerasGru",
        "text-classification",
        "layers.Conv1D(16, 3, activation='relu'), layers.GRU(16), layers.Dense(8, 'sigmoid')",
        "simplified",
        tf2onnx(13),
    ),
)
