"""Random three-layer models of many families, built from their configs, with a byte-level tokenizer."""

import pytest

CHATML = (
    "{{ bos_token }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
# Thinking is on unless it is switched off, and the model writes both tags itself.
THINKING = CHATML.replace(
    "assistant\n{% endif %}",
    "assistant\n{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}{% endif %}",
)
# The template opens the thinking, and has no switch.
ALWAYS_THINKING = CHATML.replace("assistant\n{% endif %}", "assistant\n<think>\n{% endif %}")

_SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8192,
}
FAMILIES = {
    "llama": ("llama", _SHAPE),
    "qwen2": ("qwen2", _SHAPE),
    "qwen3": ("qwen3", {**_SHAPE, "head_dim": 8}),
    "qwen3-moe": (
        "qwen3_moe",
        {**_SHAPE, "head_dim": 8, "num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    ),
    # The window is longer than some test prompts and shorter than others.
    "mistral": ("mistral", {**_SHAPE, "sliding_window": 64}),
    "gemma": ("gemma2", {**_SHAPE, "head_dim": 8, "sliding_window": 64, "final_logit_softcapping": 3.0}),
    "gpt2": ("gpt2", {"n_embd": 32, "n_layer": 3, "n_head": 4, "n_positions": 1024}),
    "tuple-returning": (
        "gptj",
        {"n_embd": 32, "n_layer": 3, "n_head": 4, "rotary_dim": 4, "n_positions": 1024},
    ),
    "alibi": ("bloom", {"hidden_size": 32, "n_layer": 3, "n_head": 4}),
    "hybrid-recurrent": (
        "qwen3_5_text",
        {
            **_SHAPE,
            "head_dim": 16,
            "layer_types": ["linear_attention", "full_attention", "linear_attention"],
            "linear_key_head_dim": 8,
            "linear_value_head_dim": 8,
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 4,
        },
    ),
}


def byte_tokenizer(template=CHATML):
    """One token a byte, so a Chinese character takes three. It pads with its end token and adds its own BOS."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    merges = [("Ġ", letter) for letter in "ABCD"]
    vocabulary = {
        piece: index for index, piece in enumerate([*alphabet, *("".join(pair) for pair in merges)])
    }
    core = Tokenizer(models.BPE(vocabulary, merges))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens(["<s>", "<|im_start|>", "<|im_end|>"])
    core.add_tokens(["<think>", "</think>"])
    core.post_processor = processors.TemplateProcessing(
        "<s> $A", special_tokens=[("<s>", core.token_to_id("<s>"))]
    )
    ends = {"bos_token": "<s>", "eos_token": "<|im_end|>", "pad_token": "<|im_end|>"}
    return PreTrainedTokenizerFast(tokenizer_object=core, chat_template=template, **ends)


def save_tiny_model(folder, family="llama", template=CHATML, seed=0, **overrides):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    tokenizer = byte_tokenizer(template)
    model_type, shape = FAMILIES[family]
    ends = {f"{end}_token_id": getattr(tokenizer, f"{end}_token_id") for end in ("bos", "eos", "pad")}
    # Wide initial weights, so that attention matters and a wrong mask or position shows.
    settings = {"vocab_size": len(tokenizer) + 8, "initializer_range": 0.2, **ends, **shape, **overrides}
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **settings)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_tiny_adapter(folder, base, seed=0, config=None, **settings):
    """A LoRA, unless `config` is another kind, with random weights that change the model plainly."""
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    config = config or LoraConfig(
        **{"r": 4, "target_modules": "all-linear", "task_type": "CAUSAL_LM", **settings}
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        adapted = get_peft_model(AutoModelForCausalLM.from_pretrained(str(base)), config)
        for weight in adapted.parameters():
            if weight.requires_grad:
                weight.data += 0.1 * torch.randn_like(weight)
    adapted.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_model_folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny-llama"))
