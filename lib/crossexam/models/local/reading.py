"""Read activations and token probabilities over the prompt, or a span of the last message."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from crossexam.models.interventions import BanTokens
from crossexam.models.local import lens, tracing
from crossexam.models.local.network import Network
from crossexam.models.local.packing import Layout, TokenSequence
from crossexam.models.local.prompts import Prompter
from crossexam.models.local.vocabulary import matching_tokens
from crossexam.models.requests import Finished, Request, Result
from crossexam.models.results import EMBEDDINGS


@dataclass(frozen=True)
class _Span:
    sequence: TokenSequence  # ends with the span: later tokens cannot change it
    tokens: range
    meta: dict[str, Any]


def activations(network: Network, prompter: Prompter, requests: Sequence[Request]) -> Iterator[Finished]:
    """The requests of one call share their layers and pooling."""
    parts, pool = requests[0].parts, requests[0].settings["pool"]
    layers = tuple(tracing.EMBEDDING_LAYER if part == EMBEDDINGS else int(part) for part in parts)
    spans = _spans(prompter, requests)
    width = network.config.hidden_size
    nothing = np.full((width,) if pool else (0, width), np.nan, dtype=np.float32)
    yield from _empty(spans, dict.fromkeys(parts, nothing))

    def read(sequences: list[TokenSequence], layout: Layout) -> Finished:
        chosen = [
            places[-1:] if pool == "last" else places[spans[sequence.owner].tokens.start :]
            for sequence, places in zip(sequences, layout.places, strict=True)
        ]
        edges = np.cumsum([0, *map(len, chosen)])
        starts = torch.from_numpy(edges[:-1]) if pool else torch.arange(edges[-1])
        places = torch.from_numpy(np.concatenate(chosen))
        states = network.call(tracing.pooled_states, layout.batch, layers, places, starts).numpy()
        each = states.swapaxes(0, 1) if pool else np.split(states, edges[1:-1], axis=1)
        return [
            (sequence.owner, Result(spans[sequence.owner].meta, dict(zip(parts, values, strict=True))))
            for sequence, values in zip(sequences, each, strict=True)
        ]

    yield from network.run([span.sequence for span in spans if span.tokens], read)


def readouts(network: Network, prompter: Prompter, requests: Sequence[Request]) -> Iterator[Finished]:
    lens_layers, characters = tuple(requests[0].settings["lens_layers"]), requests[0].settings["characters"]
    counted = matching_tokens(prompter.tokenizer, characters) if lens_layers else None
    spans = _spans(prompter, requests)
    yield from _empty(spans, _readout_arrays(np.zeros((0, 2 + len(lens_layers)), np.float32)))

    def read(banned: torch.Tensor | None, sequences: list[TokenSequence], layout: Layout) -> Finished:
        ranges = [spans[sequence.owner].tokens for sequence in sequences]
        before = [places[span.start - 1 : -1] for span, places in zip(ranges, layout.places, strict=True)]
        tokens = [
            token
            for span, sequence in zip(ranges, sequences, strict=True)
            for token in sequence.ids[span.start :]
        ]
        asked = (torch.from_numpy(np.concatenate(before)), torch.tensor(tokens), lens_layers, counted, banned)
        table = network.call(lens.read_out, layout.batch, network.head_shape, *asked).numpy()
        each = np.split(table, np.cumsum([len(span) for span in ranges])[:-1])
        return [
            (sequence.owner, Result(spans[sequence.owner].meta, _readout_arrays(rows)))
            for sequence, rows in zip(sequences, each, strict=True)
        ]

    by_ban: dict[str | None, list[TokenSequence]] = defaultdict(list)
    for span in spans:
        edit = span.sequence.edits[0]
        if span.tokens:
            by_ban[edit.characters if isinstance(edit, BanTokens) else None].append(span.sequence)
    for ban, sequences in by_ban.items():
        yield from network.run(
            sequences, partial(read, matching_tokens(prompter.tokenizer, ban) if ban else None)
        )


def _readout_arrays(table: np.ndarray) -> dict[str, np.ndarray]:
    return {"logprob": table[:, 0], "entropy": table[:, 1], "lens_mass": table[:, 2:]}


def _empty(spans: list[_Span], arrays: dict[str, np.ndarray]) -> Iterator[Finished]:
    if finished := [(span.sequence.owner, Result(span.meta, arrays)) for span in spans if not span.tokens]:
        yield finished


def _spans(prompter: Prompter, requests: Sequence[Request]) -> list[_Span]:
    prompts = [prompter.render(request.messages) for request in requests]
    spans = []
    for owner, (request, prompt, tokens) in enumerate(
        zip(requests, prompts, prompter.tokenize(prompts), strict=True)
    ):
        reply_from = tokens.first_after(prompt.reply_start)
        if request.settings["span"] == "prompt":
            start, end, origin, chosen = 0, prompt.reply_start, 0, range(reply_from)
        else:
            start, end = prompt.spans[request.settings["span"]]
            origin, chosen = start - prompt.trimmed, tokens.covering(start, end)
        if request.kind == "readout" and chosen.start == 0:
            chosen = chosen[1:]  # nothing predicts the very first token
        chosen = chosen[: max(len(chosen) - request.settings.get("drop_last", 0), 1)][
            : request.settings.get("limit")
        ]
        offsets = [
            [max(left, start) - origin, min(right, end) - origin]
            for left, right in tokens.offsets[chosen.start : chosen.stop]
        ]
        meta = {"offsets": offsets, "prompt_tokens": chosen.stop, "prompt": prompt.text}
        sequence = TokenSequence(owner, tokens.ids[: chosen.stop], reply_from, (request.edit,))
        spans.append(_Span(sequence, chosen, meta))
    return spans
