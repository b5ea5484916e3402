"""The denoisers and autoencoders of the library diffusers."""

from typing import Any

from ..architectures import declare
from ..recipes import Export, Recipe, Source, dynamo, legacy

DIFFUSERS = Source("diffusers", "torch", ("seeds", "torch_networks"))
DENOISE = "lambda network, **given: network(**given, return_dict=False)"


def diffusion(
    name: str,
    class_name: str,
    inputs: str,
    forms: str,
    *exports: Export,
    call: str = DENOISE,
    **configuration: Any,
) -> Recipe:
    network = f"diffusers({class_name!r}, **{configuration!r})"
    kind = "vae" if class_name.startswith("Autoencoder") else "unet"
    return Recipe(
        name,
        DIFFUSERS,
        "diffusion",
        "image-generation",
        network,
        f"dict({inputs})",
        call,
        exports,
        forms,
        kind,
    )


STEP = "timestep=np.full(batch, 3, np.float32)"
PROMPT = "encoder_hidden_states=normal(batch, length, 16)"
POOLED = "pooled_projections=normal(batch, 16)"
BLOCKS: dict[str, Any] = {"block_out_channels": (8, 16), "layers_per_block": 1, "norm_num_groups": 4}
HEADS: dict[str, Any] = {"num_layers": 1, "num_attention_heads": 2, "attention_head_dim": 16}

declare(
    diffusion(
        "StableDiffusionUnet",
        "UNet2DConditionModel",
        f"sample=image(batch, 8, 4), {STEP}, {PROMPT}",
        "half simplified",
        legacy(14),
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D"),
        mid_block_type="UNetMidBlock2D",
        cross_attention_dim=16,
        attention_head_dim=2,
        **BLOCKS,
    ),
    diffusion(
        "DdpmUnet",
        "UNet2DModel",
        f"sample=image(batch, 8), {STEP}",
        "simplified",
        legacy(17, "fixed"),
        down_block_types=("DownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D"),
        **BLOCKS,
    ),
    diffusion(
        "Vae",
        "AutoencoderKL",
        "z=image(batch, 6, 4)",
        "half fused",
        legacy(14),
        dynamo(21),
        call="lambda network, z: network.decode(z).sample",
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        **BLOCKS,
    ),
    diffusion(
        "TinyAutoencoder",
        "AutoencoderTiny",
        "x=image(batch, 6, 4)",
        "half static-qdq",
        legacy(13),
        call="lambda network, x: network.decode(x).sample",
        encoder_block_out_channels=(8, 8),
        decoder_block_out_channels=(8, 8),
        num_encoder_blocks=(1, 1),
        num_decoder_blocks=(1, 1),
    ),
    diffusion(
        "Dit",
        "DiTTransformer2DModel",
        f"hidden_states=image(batch, 8, 4), {STEP}, class_labels=tokens(batch)",
        "half dynamic-int8 4-bit",
        legacy(),
        sample_size=8,
        num_embeds_ada_norm=96,
        **HEADS,
    ),
    diffusion(
        "Sd3",
        "SD3Transformer2DModel",
        f"hidden_states=image(batch, 8, 4), {PROMPT}, {POOLED}, {STEP}",
        "half 4-bit",
        dynamo(18, "fixed"),
        sample_size=8,
        in_channels=4,
        out_channels=4,
        joint_attention_dim=16,
        caption_projection_dim=32,
        pooled_projection_dim=16,
        pos_embed_max_size=8,
        **HEADS,
    ),
    diffusion(
        "Flux",
        "FluxTransformer2DModel",
        f"hidden_states=normal(batch, 9, 8), {PROMPT}, {POOLED}, timestep=np.full(batch, 0.003, np.float32), "
        f"img_ids=normal(9, 3), txt_ids=normal(length, 3)",
        "4-bit simplified",
        dynamo(18, "fixed"),
        in_channels=8,
        num_single_layers=1,
        joint_attention_dim=16,
        pooled_projection_dim=16,
        axes_dims_rope=(4, 6, 6),
        **HEADS,
    ),
)
