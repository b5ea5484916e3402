"""The models of the library transformers, shrunk, and called as they are for deployment."""

from importlib import import_module
from typing import Any

import numpy as np
import torch

from .seeds import VOCABULARY, normal, padded, tokens

SMALL = {
    1: """num_hidden_layers n_layer n_layers num_layers num_decoder_layers encoder_layers decoder_layers""",
    2: """num_key_value_heads num_experts_per_tok""",
    4: """num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads num_experts
        num_local_experts n_routed_experts""",
    8: "head_dim d_kv d_head patch_size",
    16: "projection_dim moe_intermediate_size",
    32: "hidden_size n_embd d_model dim emb_dim embedding_size image_size",
    48: """intermediate_size hidden_dim d_ff d_inner ffn_dim encoder_ffn_dim decoder_ffn_dim
        shared_expert_intermediate_size""",
    64: "max_position_embeddings n_positions max_seq_len",
    VOCABULARY: "vocab_size decoder_vocab_size",
}
"""What each size becomes, under the names that the library's configurations have for it."""


def shrunk(usual: Any, changes: dict[str, Any]) -> dict[str, Any]:
    """What to change in a configuration and in those inside it."""
    stated = usual.to_dict()
    small: dict[str, Any] = {
        name: size for size, names in SMALL.items() for name in names.split() if type(stated.get(name)) is int
    }
    marks = {"pad_token_id": 0, "bos_token_id": 1, "decoder_start_token_id": 1, "eos_token_id": 3}
    small |= {name: mark for name, mark in marks.items() if stated.get(name) is not None}
    small |= changes
    for name in usual.sub_configs:
        if (inner := getattr(usual, name, None)) is not None and "model_type" not in changes.get(name, {}):
            small[name] = {"model_type": inner.model_type, **shrunk(inner, changes.get(name, {}))}
    return small


def transformer(class_name: str, attention: str | None = None, **changes: Any) -> Any:
    kind = getattr(import_module("transformers"), class_name)
    configuration = kind.config_class(**shrunk(kind.config_class(), changes))
    # Experts are computed in the way that needs neither a loop over the data nor a GPU's kernels.
    experts = {"experts_implementation": "batched_mm"} if kind._can_set_experts_implementation() else {}
    return kind._from_config(configuration, attn_implementation=attention, **experts)


def text(batch: int, length: int) -> dict[str, Any]:
    return {"input_ids": tokens(batch, length), "attention_mask": padded(batch, length)}


def prompt(batch: int, length: int) -> dict[str, Any]:
    return {"input_ids": tokens(batch, length), "attention_mask": np.ones((batch, length), np.int64)}


def masked_reply(batch: int, length: int) -> dict[str, Any]:
    return {f"decoder_{name}": value for name, value in prompt(batch, length - 1).items()}


def text_pair(batch: int, length: int) -> dict[str, Any]:
    second = np.arange(length) >= length // 2
    return text(batch, length) | {"token_type_ids": np.tile(second, (batch, 1)).astype(np.int64)}


def reply(batch: int, length: int) -> dict[str, Any]:
    return {"decoder_input_ids": tokens(batch, length - 1)}


def continued(network: Any, batch: int, length: int) -> dict[str, Any]:
    """Some new tokens, and a cache of keys and values for those before them."""
    new = length // 2
    with torch.no_grad():
        cache = network.eval()(torch.tensor(tokens(batch, length - new)), use_cache=True).past_key_values
    past = [[normal(*layer.keys.shape), normal(*layer.values.shape)] for layer in cache.layers]
    mask = padded(batch, length)[:, ::-1].copy()  # Prompts are padded on the left.
    return {"input_ids": tokens(batch, new), "attention_mask": mask, "past": past}


def by_name(network: Any, **given: Any) -> Any:
    """The tensors of the result, without any cache."""
    return [value for value in network(**given).values() if isinstance(value, torch.Tensor)]


def without_cache(network: Any, **given: Any) -> Any:
    return by_name(network, use_cache=False, **given)


def with_cache(network: Any, past: Any, **given: Any) -> Any:
    cache = import_module("transformers").DynamicCache()
    for index, (keys, values) in enumerate(past):
        cache.update(keys, values, index)
    logits = network(past_key_values=cache, use_cache=True, **given).logits
    return logits, [(layer.keys, layer.values) for layer in cache.layers]


def with_states(network: Any, **given: Any) -> Any:
    """A head that pools averages most mistakes away, so the states before it are an output too."""
    result = network(output_hidden_states=True, **given)
    return result[0], result.hidden_states[-1]
