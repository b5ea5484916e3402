"""Image classifiers from timm and torchvision."""

from typing import Any

from ..architectures import declare
from ..recipes import Export, Recipe, Source, dynamo, legacy

TIMM = Source("timm", "torch", ("seeds", "torch_networks"))
TORCHVISION = Source("torchvision", "torch", ("seeds", "torch_networks"))
TASK = "image-classification"


def built(name: str, family: str, network: str, forms: str, *exports: Export, side: int = 32) -> Recipe:
    return Recipe(
        name,
        TIMM,
        family,
        TASK,
        network,
        f"{{'x': image(batch, {side})}}",
        "features_and_logits",
        exports,
        forms,
        "vit",
    )


def named(
    name: str, family: str, model: str, forms: str, *exports: Export, side: int = 32, **changes: Any
) -> Recipe:
    return built(name, family, f"timm_model({model!r}, **{changes!r})", forms, *exports, side=side)


def of_class(
    name: str, family: str, path: str, forms: str, *exports: Export, side: int = 32, **configuration: Any
) -> Recipe:
    return built(
        name, family, f"timm({path!r}, num_classes=10, **{configuration!r})", forms, *exports, side=side
    )


def mobile(name: str, kind: str, blocks: str, options: str, forms: str, *exports: Export) -> Recipe:
    """Stages have commas between them, and their blocks spaces."""
    network = (
        f"timm({kind!r}, timm_blocks(*{blocks.split(',')!r}), 10, stem_size=8, num_features=32, {options})"
    )
    return built(name, "mobile-cnn", network, forms, *exports)


def from_torchvision(name: str, network: str, features: str, forms: str, *exports: Export) -> Recipe:
    call = f"lambda network, x: with_features(network, network.{features}, x)"
    return Recipe(
        name, TORCHVISION, "mobile-cnn", TASK, network, "{'x': image(batch, 48)}", call, exports, forms
    )


EFFICIENT, V3 = "efficientnet.EfficientNet", "mobilenetv3.MobileNetV3"
RESIDUAL: dict[str, Any] = {"layers": (1, 1, 1, 1), "channels": (8, 8, 16, 16), "side": 40}
PATCHES: dict[str, Any] = {"img_size": 32, "patch_size": 8, "embed_dim": 32, "depth": 1, "num_heads": 4}
MIXER: dict[str, Any] = {"img_size": 32, "patch_size": 8, "embed_dim": 32, "num_blocks": 2}
SWIN: dict[str, Any] = {
    "img_size": 32,
    "embed_dim": 16,
    "depths": (2, 1),
    "num_heads": (2, 4),
    "window_size": 4,
}
STAGES: dict[str, Any] = {"depths": (1, 1, 1, 1), "dims": (8, 16, 24, 32), "side": 64}

declare(
    named(
        "ResNet",
        "residual-cnn",
        "resnet50",
        "simplified half dynamic-int8 static-qdq",
        legacy(11),
        dynamo(),
        legacy(9, "fixed"),
        **RESIDUAL,
    ),
    named(
        "ResNext",
        "residual-cnn",
        "seresnext26d_32x4d",
        "half static-qdq",
        legacy(13),
        cardinality=2,
        base_width=32,
        stem_width=8,
        **RESIDUAL,
    ),
    named("ResNest", "residual-cnn", "resnest14d", "simplified half", legacy(13), stem_width=8, **RESIDUAL),
    named(
        "Res2Net",
        "residual-cnn",
        "res2net50_26w_4s",
        "static-qdq",
        legacy(11, "fixed"),
        base_width=32,
        **RESIDUAL,
    ),
    of_class(
        "BigTransfer",
        "residual-cnn",
        "resnetv2.ResNetV2",
        "simplified half",
        legacy(17, "fixed"),
        layers=(1, 1),
        channels=(128, 128),
        stem_chs=32,
        stem_type="fixed",
        side=16,
    ),
    named(
        "DenseNet",
        "residual-cnn",
        "densenet121",
        "half static-qdq",
        legacy(12),
        growth_rate=8,
        block_config=(2, 2),
        bn_size=2,
    ),
    built(
        "RegNet",
        "residual-cnn",
        "timm('regnet.RegNet', timm('regnet.RegNetCfg', w0=8, wa=9, wm=1.4, group_size=8, depth=5, "
        "se_ratio=0.25, stem_width=8), num_classes=10)",
        "static-qdq dynamic-int8",
        legacy(13),
        side=64,
    ),
    built(
        "RepVgg",
        "residual-cnn",
        "timm('byobnet.ByobNet', timm('byobnet.ByoModelCfg', timm('byobnet._rep_vgg_bcfg', (1, 2, 1, 1), "
        "(1 / 8, 1 / 8, 1 / 16, 1 / 16)), stem_type='rep', stem_chs=8), num_classes=10)",
        "static-qdq simplified",
        legacy(11, "fixed"),
        side=64,
    ),
    built(
        "CspDarknet",
        "residual-cnn",
        "timm('cspnet.CspNet', timm('cspnet.CspModelCfg', timm('cspnet.CspStemCfg', 8, pool=''), "
        "timm('cspnet.CspStagesCfg', (1, 1), (16, 32), 2, block_type='dark', bottle_ratio=1.0, block_ratio=0.5, "
        "expand_ratio=1.0, stage_type='cs3'), act_layer='mish'), num_classes=10)",
        "half static-qdq",
        legacy(12),
        dynamo(18, "fixed"),
    ),
    mobile(
        "MobileNetV2",
        EFFICIENT,
        "ds_r1_k3_s1_c8,ir_r2_k3_s2_e4_c16,ir_r1_k3_s2_e4_c24",
        "act_layer=nn.ReLU6",
        "half dynamic-int8 static-qdq",
        legacy(13),
        dynamo(),
        legacy(10, "fixed"),
    ),
    mobile(
        "MobileNetV3",
        V3,
        "ds_r1_k3_s2_c8_se0.25_nre,ir_r2_k5_s2_e3_c16_se0.25,cn_r1_k1_s1_c32",
        "act_layer=nn.Hardswish, se_layer=hard_gate()",
        "half static-qdq",
        legacy(14),
        dynamo(20),
    ),
    mobile(
        "MobileNetV4",
        V3,
        "er_r1_k3_s2_e2_c16,uir_r1_a3_k5_s2_e2_c16 uir_r1_a3_k0_s1_e2_c16,cn_r1_k1_s1_c32",
        "head_norm=True",
        "static-qdq dynamic-int8",
        legacy(),
    ),
    mobile(
        "EfficientNet",
        EFFICIENT,
        "ds_r1_k3_s1_c8_se0.25,ir_r2_k5_s2_e4_c16_se0.25",
        "act_layer=nn.SiLU, pad_type='same'",
        "simplified half static-qdq",
        legacy(13, "fixed"),
        legacy(13),
    ),
    mobile(
        "MixNet",
        EFFICIENT,
        "ir_r1_k3.5.7_a1.1_p1.1_s2_e3_c16_se0.5_nsw,ir_r1_k3.5_s1_e3_c16_nsw",
        "",
        "static-qdq half",
        legacy(11),
    ),
    built(
        "GhostNet",
        "mobile-cnn",
        "timm('ghostnet.GhostNet', [[[3, 16, 16, 0, 1]], [[5, 32, 24, 0.25, 2]]], 10)",
        "half static-qdq",
        legacy(13),
    ),
    named(
        "ConvNext",
        "modern-cnn",
        "convnext_tiny",
        "half dynamic-int8 static-qdq fused",
        legacy(),
        dynamo(),
        **STAGES,
    ),
    named("ConvNextV2", "modern-cnn", "convnextv2_tiny", "simplified 4-bit", legacy(18), **STAGES),
    named("InceptionNext", "modern-cnn", "inception_next_tiny", "half static-qdq", legacy(13), **STAGES),
    of_class("PoolFormer", "modern-cnn", "metaformer.MetaFormer", "half simplified", legacy(13), **STAGES),
    of_class(
        "ConvMixer",
        "modern-cnn",
        "convmixer.ConvMixer",
        "static-qdq half",
        legacy(12),
        dim=16,
        depth=2,
        kernel_size=5,
        patch_size=4,
    ),
    of_class(
        "FocalNet",
        "modern-cnn",
        "focalnet.FocalNet",
        "half dynamic-int8",
        legacy(),
        depths=(1, 1),
        embed_dim=16,
        focal_levels=(2, 2),
        focal_windows=(3, 3),
    ),
    named(
        "EdgeNext",
        "modern-cnn",
        "edgenext_xx_small",
        "simplified",
        legacy(17, "fixed"),
        depths=(1, 2, 1, 1),
        dims=(8, 16, 24, 32),
        global_block_counts=(0, 1, 0, 0),
        side=64,
    ),
    named(
        "Deit",
        "vision-transformer",
        "deit_tiny_distilled_patch16_224",
        "fused static-qdq 4-bit",
        legacy(),
        **PATCHES,
    ),
    named(
        "Eva02",
        "vision-transformer",
        "eva02_tiny_patch14_224",
        "half 4-bit",
        legacy(),
        dynamo(23, "fixed"),
        **PATCHES,
    ),
    named(
        "Cait",
        "vision-transformer",
        "cait_xxs24_224",
        "dynamic-int8 fused",
        legacy(),
        depth_token_only=1,
        **PATCHES,
    ),
    named(
        "Xcit",
        "vision-transformer",
        "xcit_nano_12_p8_224",
        "simplified 4-bit",
        legacy(14, "fixed"),
        cls_attn_layers=1,
        **PATCHES,
    ),
    named(
        "Swin",
        "vision-transformer",
        "swin_tiny_patch4_window7_224",
        "half dynamic-int8 fused",
        legacy(),
        dynamo(),
        **SWIN,
    ),
    named(
        "SwinV2", "vision-transformer", "swinv2_tiny_window8_256", "simplified", legacy(14, "fixed"), **SWIN
    ),
    named(
        "PvtV2",
        "vision-transformer",
        "pvt_v2_b0",
        "half static-qdq",
        legacy(14),
        depths=(1, 1),
        embed_dims=(16, 32),
        num_heads=(1, 2),
        sr_ratios=(4, 2),
        mlp_ratios=(2, 2),
    ),
    named(
        "Levit",
        "vision-transformer",
        "levit_128s",
        "simplified dynamic-int8",
        legacy(14, "fixed"),
        side=64,
        img_size=64,
        embed_dim=(32, 48),
        key_dim=8,
        num_heads=(2, 3),
        depth=(1, 1),
    ),
    named(
        "Hiera",
        "vision-transformer",
        "hiera_tiny_224",
        "4-bit",
        legacy(17, "fixed"),
        img_size=(32, 32),
        embed_dim=16,
        stages=(1, 1),
        q_pool=1,
        mask_unit_size=(4, 4),
    ),
    of_class(
        "MlpMixer", "mlp", "mlp_mixer.MlpMixer", "dynamic-int8 static-qdq 4-bit fused", legacy(), **MIXER
    ),
    built(
        "GMlp",
        "mlp",
        f"timm('mlp_mixer.MlpMixer', 10, **{MIXER}, mlp_ratio=2, **gated_blocks())",
        "half 4-bit",
        legacy(),
        dynamo(20),
    ),
    from_torchvision(
        "ShuffleNetV2",
        "torchvision('ShuffleNetV2')([2, 1, 1], [8, 16, 32, 32, 48], 10)",
        "stage3",
        "simplified static-qdq",
        legacy(11),
    ),
    from_torchvision(
        "SqueezeNet", "torchvision('SqueezeNet')('1_1', 10)", "features", "", legacy(9, "fixed")
    ),
)
