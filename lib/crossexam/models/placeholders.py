"""Stand-in results for a dry run, with an estimate of what the real ones would cost."""

import re
from typing import Any

import numpy as np

from crossexam.models.catalog import ModelCard
from crossexam.models.requests import Request, Result

# Used where a model's own config cannot be read.
UNKNOWN_SHAPE = {"n_layers": 32, "width": 16, "thinks": False}


def estimated_tokens(text: str) -> int:
    """About four bytes a token, in English and Chinese alike."""
    return (len(text.encode(errors="replace")) + 3) // 4


def is_placeholder(text: str) -> bool:
    """Whether a dry run's answer is a stand-in, and not a real one from the cache."""
    return bool(re.fullmatch(r"[0-9a-f]{8}( the)*", text))


def placeholder(request: Request, key: str, card: ModelCard, width: int) -> Result:
    """A generation is priced at its whole budget, so the estimate errs on the high side."""
    settings = request.settings
    if request.kind == "describe":
        return Result(dict(UNKNOWN_SHAPE))
    if request.kind == "count":
        return Result({"count": estimated_tokens(settings["text"])})
    prompt = "\n".join(message.get("reasoning", "") + message["content"] for message in request.messages)
    meta: dict[str, Any] = {
        "prompt": prompt,
        "prompt_tokens": estimated_tokens(prompt) + 4 * len(request.messages),
    }
    meta["new_tokens"] = settings.get("max_tokens", 0)
    meta["cost"] = card.cost(meta["prompt_tokens"], meta["new_tokens"])
    random = np.random.default_rng(int(key[:12], 16))
    arrays: dict[str, np.ndarray] = {}
    if request.kind == "generate":
        # Distinct texts, so that the calls that later judge them are not taken for repeats.
        text = key[:8] + " the" * max(settings["max_tokens"] - 2, 0)
        meta |= {"text": text, "reasoning": "", "outcome": "answered", "details": {"placeholder": True}}
    elif request.kind == "choices":
        meta["probs"] = random.dirichlet(np.ones(len(settings["choices"]))).tolist()
    elif request.kind == "activations":
        meta["offsets"] = [[0, 1]]
        shape = (width,) if settings["pool"] else (1, width)
        arrays = {part: random.standard_normal(shape, dtype=np.float32) for part in request.parts}
    elif request.kind == "readout":
        meta["offsets"] = [[0, 1]]
        lens_mass = np.zeros((1, len(settings["lens_layers"])))
        arrays = {"logprob": -np.ones(1), "entropy": np.ones(1), "lens_mass": lens_mass}
    return Result(meta, arrays)
