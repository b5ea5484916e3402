"""Models of images from the library transformers. A keyword changes the shrunk configuration."""

from typing import Any

from ..architectures import declare
from ..recipes import EVERY_FORM, Export, Recipe, dynamo, legacy
from .transformers_text import TEXT, TRANSFORMERS, network

PIXELS, LARGER = "{'pixel_values': image(batch)}", "{'pixel_values': image(batch, 64)}"
FAMILIES = {
    "image-classification": "vision-transformer",
    "image-embedding": "vision-transformer",
    "object-detection": "detector",
}


def vision(
    name: str, class_name: str, task: str, forms: str, *exports: Export, inputs: str = PIXELS, **changes: Any
) -> Recipe:
    call = "with_states" if class_name.endswith("Classification") else "by_name"
    family = FAMILIES.get(task, "dense-prediction")
    return Recipe(
        name, TRANSFORMERS, family, task, network(class_name, changes), inputs, call, exports, forms, "vit"
    )


def multimodal(
    name: str,
    class_name: str,
    task: str,
    forms: str,
    *exports: Export,
    inputs: str = f"{TEXT} | {PIXELS}",
    **changes: Any,
) -> Recipe:
    return Recipe(
        name,
        TRANSFORMERS,
        "multimodal",
        task,
        network(class_name, changes),
        inputs,
        "by_name",
        exports,
        forms,
        "clip",
    )


def backbone(kind: str, *stages: int, **changes: Any) -> dict[str, Any]:
    return {"model_type": kind, "out_indices": list(stages), **changes}


RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16, 16, 32], "depths": [1, 1, 1, 1], "layer_type": "basic"}
DINO = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "image_size": 32,
    "patch_size": 8,
    "mlp_ratio": 2,
}
PYRAMID: dict[str, Any] = {
    "num_encoder_blocks": 2,
    "depths": [1, 1],
    "sr_ratios": [2, 1],
    "hidden_sizes": [16, 32],
    "patch_sizes": [7, 3],
    "strides": [4, 2],
    "num_attention_heads": [1, 2],
    "mlp_ratios": [2, 2],
    "decoder_hidden_size": 16,
}
QUERIES = {"num_queries": 6, "num_labels": 5}
SAM_VISION = {
    "output_channels": 32,
    "mlp_dim": 48,
    "num_hidden_layers": 2,
    "global_attn_indexes": [1],
    "window_size": 3,
    "num_pos_feats": 16,
}
POINTS = PIXELS + " | {'input_points': 8 * normal(batch, 1, 2, 2) + 16}"
CAPTION = PIXELS + " | {'input_ids': tokens(batch, length)}"
PLACEHOLDERS = (
    PIXELS + " | {'input_ids': np.concatenate([np.full((batch, 16), 2), tokens(batch, 3)], 1), "
    "'attention_mask': padded(batch, 19)}"
)

declare(
    vision(
        "Vit",
        "ViTForImageClassification",
        "image-classification",
        EVERY_FORM,
        legacy(),
        dynamo(),
        num_labels=10,
    ),
    vision(
        "Dinov2",
        "Dinov2Model",
        "image-embedding",
        "half dynamic-int8 fused",
        legacy(),
        dynamo(20),
        mlp_ratio=2,
        image_size=48,
    ),
    vision("Dinov3", "DINOv3ViTModel", "image-embedding", "half 4-bit", legacy(18), num_register_tokens=2),
    vision(
        "Beit",
        "BeitForImageClassification",
        "image-classification",
        "dynamic-int8 simplified",
        legacy(14, "fixed"),
        use_relative_position_bias=True,
        num_labels=10,
    ),
    vision(
        "MobileVit",
        "MobileViTForImageClassification",
        "image-classification",
        "simplified",
        legacy(14, "fixed"),
        inputs=LARGER,
        patch_size=2,
        image_size=64,
        hidden_sizes=[16, 16, 16],
        neck_hidden_sizes=[8, 8, 16, 16, 16, 16, 32],
        expand_ratio=1.0,
        num_labels=10,
    ),
    vision(
        "Cvt",
        "CvtModel",
        "image-embedding",
        "half static-qdq",
        legacy(13),
        embed_dim=[8, 16, 32],
        num_heads=[1, 2, 4],
        depth=[1, 2, 3],
        drop_path_rate=[0.0, 0.0, 0.0],
        mlp_ratio=[2.0, 2.0, 2.0],
    ),
    vision(
        "VideoMae",
        "VideoMAEForVideoClassification",
        "image-classification",
        "half dynamic-int8",
        legacy(),
        inputs="{'pixel_values': normal(batch, 4, 3, 16, 16)}",
        image_size=16,
        num_frames=4,
        num_labels=10,
    ),
    vision(
        "Detr",
        "DetrForObjectDetection",
        "object-detection",
        "half dynamic-int8 simplified",
        legacy(14),
        inputs=LARGER,
        backbone_config=backbone("resnet", 4, **RESNET),
        **QUERIES,
    ),
    vision(
        "DeformableDetr",
        "DeformableDetrForObjectDetection",
        "object-detection",
        "simplified",
        legacy(16, "fixed"),
        inputs=LARGER,
        backbone_config=backbone("resnet", 3, 4, **RESNET),
        num_feature_levels=2,
        decoder_layers=2,
        d_model=64,
        **QUERIES,
    ),
    vision(
        "RtDetr",
        "RTDetrForObjectDetection",
        "object-detection",
        "simplified",
        legacy(16, "fixed"),
        inputs=LARGER,
        backbone_config=backbone("rt_detr_resnet", 2, 3, 4, **RESNET),
        encoder_in_channels=[16, 16, 32],
        encoder_hidden_dim=32,
        decoder_in_channels=[32, 32, 32],
        hidden_expansion=0.5,
        num_queries=4,
        num_labels=5,
    ),
    vision(
        "Yolos",
        "YolosForObjectDetection",
        "object-detection",
        "dynamic-int8 half fused",
        legacy(),
        dynamo(18, "fixed"),
        image_size=[48, 64],
        num_detection_tokens=4,
        num_labels=5,
    ),
    vision(
        "SegFormer",
        "SegformerForSemanticSegmentation",
        "segmentation",
        "half static-qdq dynamic-int8",
        legacy(14),
        dynamo(),
        num_labels=5,
        **PYRAMID,
    ),
    vision(
        "UperNet",
        "UperNetForSemanticSegmentation",
        "segmentation",
        "half static-qdq",
        legacy(13, "fixed"),
        backbone_config=backbone("convnext", 1, 2, num_stages=2, hidden_sizes=[8, 16], depths=[1, 1]),
        hidden_size=16,
        pool_scales=[1, 2],
        use_auxiliary_head=False,
        num_labels=4,
    ),
    vision(
        "MaskFormer",
        "MaskFormerForInstanceSegmentation",
        "segmentation",
        "simplified",
        legacy(17, "fixed"),
        inputs=LARGER,
        backbone_config=backbone("resnet", 2, 3, 4, **RESNET),
        decoder_config={"num_queries": 6},
        fpn_feature_size=32,
        mask_feature_size=32,
        num_labels=5,
    ),
    vision(
        "Sam",
        "SamModel",
        "segmentation",
        "simplified dynamic-int8",
        legacy(17, "fixed"),
        inputs=POINTS,
        vision_config=SAM_VISION,
        mask_decoder_config={"mlp_dim": 48, "iou_head_hidden_dim": 16, "num_hidden_layers": 1},
    ),
    vision(
        "DepthAnything",
        "DepthAnythingForDepthEstimation",
        "depth-estimation",
        "half dynamic-int8 4-bit",
        legacy(),
        backbone_config=backbone("dinov2", 1, 2, reshape_hidden_states=False, **DINO),
        reassemble_hidden_size=32,
        reassemble_factors=[2, 1],
        neck_hidden_sizes=[8, 16],
        fusion_hidden_size=16,
        head_hidden_size=8,
        depth_estimation_type="metric",
    ),
    vision("Glpn", "GLPNForDepthEstimation", "depth-estimation", "simplified half", legacy(11), **PYRAMID),
    vision(
        "Swin2Sr",
        "Swin2SRForImageSuperResolution",
        "super-resolution",
        "simplified half",
        legacy(17, "fixed"),
        inputs="{'pixel_values': image(batch, 8)}",
        image_size=8,
        patch_size=1,
        embed_dim=16,
        depths=[2],
        num_heads=[2],
        window_size=4,
        upsampler="pixelshuffledirect",
    ),
    multimodal(
        "OpenAiClip",
        "CLIPModel",
        "image-text-matching",
        "fused half dynamic-int8 4-bit",
        legacy(),
        dynamo(),
        text_config={"eos_token_id": 2},
    ),
    multimodal("SigLip", "SiglipModel", "image-text-matching", "half dynamic-int8", legacy()),
    multimodal(
        "OwlVit",
        "OwlViTForObjectDetection",
        "object-detection",
        "simplified 4-bit",
        legacy(14, "fixed"),
        projection_dim=32,
    ),
    multimodal(
        "Blip",
        "BlipForConditionalGeneration",
        "image-to-text",
        "dynamic-int8 half",
        legacy(),
        inputs=CAPTION,
        text_config={"use_cache": False, "sep_token_id": 2},
    ),
    multimodal(
        "Git", "GitForCausalLM", "image-to-text", "4-bit simplified", legacy(14, "fixed"), use_cache=False
    ),
    multimodal(
        "Llava",
        "LlavaForConditionalGeneration",
        "image-to-text",
        "4-bit half",
        legacy(17, "fixed"),
        inputs=PLACEHOLDERS,
        image_token_index=2,
        vision_feature_layer=-1,
        text_config={"use_cache": False},
    ),
)
