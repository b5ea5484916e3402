"""Networks in Flax, through jax2onnx."""

from ..architectures import declare
from ..recipes import Export, Recipe, Source

FLAX = Source("flax", "jax", ("seeds", "flax_networks"))


def flax(name: str, family: str, task: str, network: str, inputs: str, forms: str) -> Recipe:
    return Recipe(name, FLAX, family, task, f"{network}()", inputs, "None", (Export("jax2onnx", 23),), forms)


declare(
    flax(
        "FlaxCnn", "plain-cnn", "image-classification", "Cnn", "normal(batch, 12, 12, 1)", "half static-qdq"
    ),
    flax(
        "FlaxResNet",
        "residual-cnn",
        "image-classification",
        "Residual",
        "normal(batch, 24, 24, 3)",
        "",
    ),
    flax(
        "FlaxTransformer",
        "encoder",
        "embedding",
        "Encoder",
        "tokens(batch, length).astype(np.int32)",
        "simplified dynamic-int8",
    ),
    flax("FlaxPolicy", "mlp", "control", "Policy", "normal(4 * batch, 12)", "dynamic-int8 simplified"),
)
