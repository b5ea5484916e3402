"""Models of text from the library transformers. A keyword changes the shrunk configuration."""

from typing import Any

from ..architectures import declare
from ..recipes import EVERY_FORM, Export, Recipe, Source, dynamo, legacy

TRANSFORMERS = Source("transformers", "torch", ("seeds", "torch_networks", "hugging_face"))
TEXT, PAIR = "text(batch, length)", "text_pair(batch, length)"


def network(class_name: str, changes: dict[str, Any]) -> str:
    return f"transformer({class_name!r}, **{changes!r})"


def encoder(
    name: str, class_name: str, task: str, forms: str, *exports: Export, inputs: str = TEXT, **changes: Any
) -> Recipe:
    call = "with_states" if class_name.endswith(("Classification", "Answering")) else "by_name"
    return Recipe(
        name, TRANSFORMERS, "encoder", task, network(class_name, changes), inputs, call, exports, forms
    )


def decoder(
    name: str, class_name: str, forms: str, *exports: Export, family: str = "decoder", **changes: Any
) -> Recipe:
    """One step of generation, with a cache of keys and values among its inputs and outputs."""
    parts = (network(class_name, changes), "continued(network, batch, length)", "with_cache")
    return Recipe(name, TRANSFORMERS, family, "text-generation", *parts, exports, forms, "gpt2")


def experts(name: str, class_name: str, forms: str, *exports: Export, **changes: Any) -> Recipe:
    """No form of these rounds its activations, since a close choice of expert would then go either way."""
    return decoder(name, class_name, forms, *exports, family="mixture-of-experts", **changes)


def stateful(name: str, class_name: str, forms: str, *exports: Export, **changes: Any) -> Recipe:
    """A whole prompt at once. Tracing unrolls the scan over its tokens."""
    parts = (network(class_name, changes), "prompt(batch, 4)", "without_cache")
    return Recipe(name, TRANSFORMERS, "state-space", "text-generation", *parts, exports, forms)


def encoder_decoder(
    name: str, class_name: str, task: str, forms: str, *exports: Export, **changes: Any
) -> Recipe:
    parts = (network(class_name, changes), f"{TEXT} | reply(batch, length)", "without_cache")
    return Recipe(name, TRANSFORMERS, "encoder-decoder", task, *parts, exports, forms, "bart")


LATENT = {
    "kv_lora_rank": 16,
    "q_lora_rank": 16,
    "qk_rope_head_dim": 4,
    "qk_nope_head_dim": 8,
    "v_head_dim": 8,
    "head_dim": 4,
}
SLIDING: dict[str, Any] = {"sliding_window": 16, "layer_types": ["sliding_attention"]}

declare(
    encoder(
        "Bert",
        "BertModel",
        "embedding",
        EVERY_FORM,
        legacy(),
        dynamo(),
        legacy(14, "fixed"),
        inputs=PAIR,
        num_hidden_layers=2,
    ),
    encoder(
        "DistilBert",
        "DistilBertForSequenceClassification",
        "text-classification",
        "dynamic-int8 half fused",
        legacy(),
        dynamo(20),
        attention="eager",
    ),
    encoder(
        "Roberta",
        "RobertaForQuestionAnswering",
        "question-answering",
        "dynamic-int8 static-qdq fused",
        legacy(),
        attention="eager",
    ),
    encoder(
        "XlmRoberta",
        "XLMRobertaForTokenClassification",
        "token-classification",
        "dynamic-int8 4-bit",
        legacy(),
    ),
    encoder("MpNet", "MPNetModel", "embedding", "dynamic-int8 half fused", legacy(), dynamo()),
    encoder(
        "Albert",
        "AlbertForMaskedLM",
        "fill-mask",
        "fused static-qdq",
        legacy(),
        embedding_size=16,
        attention="eager",
    ),
    encoder(
        "Electra",
        "ElectraForPreTraining",
        "token-classification",
        "fused simplified",
        legacy(),
        inputs=PAIR,
        attention="eager",
        embedding_size=16,
    ),
    encoder(
        "DebertaV2",
        "DebertaV2ForSequenceClassification",
        "text-classification",
        "dynamic-int8 simplified",
        legacy(),
        relative_attention=True,
        position_buckets=32,
        pos_att_type=["p2c", "c2p"],
        pooler_hidden_size=32,
    ),
    encoder(
        "ModernBert",
        "ModernBertForMaskedLM",
        "fill-mask",
        "half 4-bit dynamic-int8",
        legacy(),
        dynamo(),
        num_hidden_layers=2,
        local_attention=4,
        cls_token_id=1,
        sep_token_id=2,
    ),
    encoder(
        "MobileBert",
        "MobileBertForQuestionAnswering",
        "question-answering",
        "static-qdq half",
        legacy(14, "fixed"),
        embedding_size=16,
        intra_bottleneck_size=16,
        num_feedforward_networks=2,
    ),
    encoder("SqueezeBert", "SqueezeBertModel", "embedding", "dynamic-int8 simplified", legacy(13)),
    encoder("ConvBert", "ConvBertModel", "embedding", "half simplified", legacy(), conv_kernel_size=3),
    encoder(
        "RoFormer", "RoFormerForMaskedLM", "fill-mask", "fused dynamic-int8", legacy(), attention="eager"
    ),
    encoder(
        "Esm",
        "EsmModel",
        "embedding",
        "half 4-bit",
        legacy(),
        vocab_size=96,
        pad_token_id=0,
        position_embedding_type="rotary",
    ),
    encoder("Nystromformer", "NystromformerModel", "embedding", "simplified", legacy(13), conv_kernel_size=3),
    encoder("XlNet", "XLNetModel", "embedding", "simplified half", legacy(14)),
    encoder("Xlm", "XLMModel", "embedding", "fused 4-bit", legacy(17, "fixed")),
    encoder(
        "LayoutLm",
        "LayoutLMForTokenClassification",
        "token-classification",
        "dynamic-int8 fused",
        legacy(),
        inputs=TEXT + " | {'bbox': np.sort(tokens(batch, length, 4))}",
        max_2d_position_embeddings=96,
        attention="eager",
    ),
    decoder("Gpt2", "GPT2LMHeadModel", EVERY_FORM, legacy(), dynamo(), n_layer=2),
    decoder(
        "Llama",
        "LlamaForCausalLM",
        "simplified fused half dynamic-int8 4-bit",
        legacy(),
        dynamo(),
        dynamo(23, "fixed"),
    ),
    decoder("Mistral", "MistralForCausalLM", "4-bit half", legacy(), sliding_window=16),
    decoder("Qwen2", "Qwen2ForCausalLM", "4-bit dynamic-int8 fused", legacy(14)),
    decoder("Qwen3", "Qwen3ForCausalLM", "4-bit half fused", dynamo(), legacy()),
    decoder(
        "Gemma2",
        "Gemma2ForCausalLM",
        "4-bit half",
        legacy(),
        attention="eager",
        query_pre_attn_scalar=8,
        attn_logit_softcapping=3.0,
        final_logit_softcapping=5.0,
        **SLIDING,
    ),
    decoder(
        "Gemma3",
        "Gemma3ForCausalLM",
        "4-bit dynamic-int8 fused",
        dynamo(21),
        query_pre_attn_scalar=8,
        **SLIDING,
    ),
    decoder("Phi", "PhiForCausalLM", "4-bit fused", legacy()),
    decoder("Phi3", "Phi3ForCausalLM", "4-bit half fused", dynamo(20), legacy()),
    decoder("GptNeoX", "GPTNeoXForCausalLM", "dynamic-int8 simplified", legacy(14), rotary_pct=0.5),
    decoder("GptJ", "GPTJForCausalLM", "half 4-bit", legacy(14), rotary_dim=4),
    decoder(
        "GptNeo",
        "GPTNeoForCausalLM",
        "dynamic-int8 fused",
        legacy(),
        num_layers=2,
        attention_types=[[["global", "local"], 1]],
        window_size=4,
    ),
    decoder("Opt", "OPTForCausalLM", "static-qdq dynamic-int8", legacy(14), word_embed_proj_dim=16),
    decoder("Bloom", "BloomForCausalLM", "half dynamic-int8", legacy(13)),
    decoder("Falcon", "FalconForCausalLM", "4-bit fused", legacy()),
    decoder("Mpt", "MptForCausalLM", "simplified 4-bit", legacy(14)),
    decoder("GptBigCode", "GPTBigCodeForCausalLM", "dynamic-int8 fused", legacy()),
    decoder("Olmo2", "Olmo2ForCausalLM", "4-bit simplified", legacy(18)),
    decoder("Cohere", "CohereForCausalLM", "half 4-bit fused", dynamo(), legacy(18)),
    experts("Mixtral", "MixtralForCausalLM", "4-bit simplified", legacy(), dynamo()),
    experts("Qwen2Moe", "Qwen2MoeForCausalLM", "4-bit fused", legacy()),
    experts("GptOss", "GptOssForCausalLM", "4-bit", dynamo(), **SLIDING),
    experts(
        "DeepseekV3",
        "DeepseekV3ForCausalLM",
        "4-bit simplified",
        legacy(18),
        first_k_dense_replace=0,
        n_group=2,
        topk_group=1,
        num_key_value_heads=4,
        **LATENT,
    ),
    experts("OlMoe", "OlmoeForCausalLM", "simplified", legacy(14)),
    stateful(
        "Mamba",
        "MambaForCausalLM",
        "half dynamic-int8 4-bit",
        dynamo(18, "fixed"),
        legacy(17, "fixed"),
        state_size=4,
        intermediate_size=64,
    ),
    stateful(
        "Mamba2",
        "Mamba2ForCausalLM",
        "simplified 4-bit",
        dynamo(18, "fixed"),
        legacy(17, "fixed"),
        state_size=4,
        num_heads=8,
        n_groups=1,
        chunk_size=2,
    ),
    stateful(
        "Jamba",
        "JambaForCausalLM",
        "4-bit",
        dynamo(18, "fixed"),
        num_hidden_layers=2,
        attn_layer_period=2,
        attn_layer_offset=1,
        mamba_d_state=4,
        mamba_dt_rank=4,
        use_mamba_kernels=False,
    ),
    stateful(
        "Rwkv",
        "RwkvForCausalLM",
        "simplified dynamic-int8",
        legacy(14, "fixed"),
        num_hidden_layers=2,
        attention_hidden_size=32,
        intermediate_size=48,
    ),
    stateful(
        "Lfm2",
        "Lfm2ForCausalLM",
        "4-bit half",
        legacy(),
        num_hidden_layers=2,
        layer_types=["conv", "full_attention"],
        block_multiple_of=16,
    ),
    encoder_decoder(
        "T5",
        "T5ForConditionalGeneration",
        "translation",
        "simplified half dynamic-int8 4-bit",
        legacy(14),
        dynamo(),
    ),
    encoder_decoder("Mt5", "MT5ForConditionalGeneration", "translation", "dynamic-int8 fused", legacy()),
    encoder_decoder(
        "Bart",
        "BartForConditionalGeneration",
        "summarization",
        "fused half dynamic-int8 static-qdq",
        legacy(),
    ),
    encoder_decoder(
        "Marian", "MarianMTModel", "translation", "dynamic-int8 half", legacy(), activation_function="swish"
    ),
    encoder_decoder(
        "M2m100", "M2M100ForConditionalGeneration", "translation", "dynamic-int8 4-bit", legacy(14)
    ),
    encoder_decoder("Pegasus", "PegasusForConditionalGeneration", "summarization", "simplified", legacy(18)),
)
