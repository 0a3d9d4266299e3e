"""The decoding loop, from which finished rows leave. Like tracing.py, NDIF gets this file by value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer

from crossexam.models.local.sampling import next_tokens
from crossexam.models.local.tracing import Anatomy, Batch, Change, trace, without

_GROWTH = 64


@dataclass
class Prefill:
    batch: Batch
    rows: list[int]
    places: list[Tensor]  # for each of its rows, where the prompt's tokens lie in the batch


@dataclass
class Decoding:
    """Rows that are decoded together."""

    prefills: list[Prefill]  # prefix trees, or else one batch padded on the left
    lengths: list[int]
    budgets: list[int]
    seeds: list[int]
    changes: dict[int, list[Change]]  # for new tokens; `where` is [row, 1]
    banned: list[Tensor | None]
    temperature: float
    top_p: float | None
    top_k: int | None
    stop_ids: set[int]


class GrowingLayer(DynamicLayer):
    """Keys and values with room to spare: transformers' own layer copies them all at every step."""

    def __init__(self, like: Any, rows: int, length: int) -> None:
        super().__init__()
        self.is_initialized, self.device, self.dtype = True, like.keys.device, like.keys.dtype
        shapes = [(rows, old.shape[1], length + _GROWTH, old.shape[3]) for old in (like.keys, like.values)]
        self.stores = [like.keys.new_zeros(shape) for shape in shapes]
        self._show(length)

    def _show(self, length: int) -> None:
        self.keys, self.values = (store[:, :, :length] for store in self.stores)

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        length = self.keys.shape[2]
        if length == self.stores[0].shape[2]:
            self.stores = [torch.nn.functional.pad(store, (0, 0, 0, _GROWTH)) for store in self.stores]
        for store, new in zip(self.stores, (key_states, value_states), strict=True):
            store[:, :, length : length + 1] = new
        self._show(length + 1)
        return self.keys, self.values

    def reorder_cache(self, beam_idx: Tensor) -> None:
        """Only the rows that move are copied."""
        moved = (beam_idx != torch.arange(len(beam_idx))).nonzero().flatten()
        for store in self.stores:
            store[moved] = store[beam_idx[moved]]
        self.stores = [store[: len(beam_idx)] for store in self.stores]
        self._show(self.keys.shape[2])


def decode(anatomy: Anatomy, job: Decoding) -> Iterator[list[tuple[int, list[int], bool]]]:
    """Yield rows as they finish: the row, its new tokens, and whether it stopped by itself."""
    width = max(job.lengths)
    logits, cache = _prefill(anatomy, job, width)
    lengths = torch.tensor(job.lengths)
    generators = [np.random.default_rng(seed) for seed in job.seeds]
    written: list[list[int]] = [[] for _ in job.lengths]
    live = list(range(len(job.lengths)))
    for step in range(max(job.budgets)):
        for place, row in enumerate(live):
            if job.banned[row] is not None:
                logits[place] = without(logits[place], job.banned[row])
        tokens = next_tokens(logits, job.temperature, job.top_p, job.top_k, [generators[row] for row in live])
        ended = {}
        for row, token in zip(live, tokens.tolist(), strict=True):
            written[row].append(token)
            if token in job.stop_ids or step + 1 == job.budgets[row]:
                ended[row] = token in job.stop_ids
        if ended:
            yield [(row, written[row], stopped) for row, stopped in ended.items()]
            if len(ended) == len(live):
                return
            kept = _fill_gaps([row not in ended for row in live])
            cache.reorder_cache(torch.tensor(kept))
            live, tokens = [live[place] for place in kept], tokens[kept]
        batch = Batch(
            ids=tokens[:, None],
            positions=lengths[live, None] + step,
            attended=torch.arange(width + step + 1) >= width - lengths[live, None],
            changes={
                layer: [Change(change.where[live], change.function) for change in changes]
                for layer, changes in job.changes.items()
            },
        )
        logits = _last_logits(anatomy, batch, torch.arange(len(live)), cache)


def _last_logits(anatomy: Anatomy, batch: Batch, places: Tensor, cache: Any) -> Tensor:
    _, logits = trace(anatomy, batch, logits_at=places, cache=cache)
    assert logits is not None
    return logits[0]


def _prefill(anatomy: Anatomy, job: Decoding, width: int) -> tuple[Tensor, Any]:
    """Logits after each prompt, and a cache with a row for each, padded on the left."""
    logits: dict[int, Tensor] = {}
    layers: list[GrowingLayer] = []
    for prefill in job.prefills:
        is_tree = prefill.batch.subtree_end is not None
        cache = DynamicCache() if is_tree else DynamicCache(config=anatomy.model._module.config)
        ends, which = torch.stack([places[-1] for places in prefill.places]).unique(return_inverse=True)
        found = _last_logits(anatomy, prefill.batch, ends, cache)
        if not is_tree:
            return found[which.to(found.device)], cache
        logits |= {row: found[place] for row, place in zip(prefill.rows, which.tolist(), strict=True)}
        layers = layers or [GrowingLayer(layer, len(job.lengths), width) for layer in cache.layers]
        rows = torch.cat(
            [torch.full_like(places, row) for row, places in zip(prefill.rows, prefill.places, strict=True)]
        )
        slots = torch.cat([torch.arange(width - len(places), width) for places in prefill.places])
        sources = torch.cat(prefill.places)
        for layer, computed in zip(layers, cache.layers, strict=True):
            for store, states in zip(layer.stores, (computed.keys, computed.values), strict=True):
                store[rows, :, slots] = states[0].transpose(0, 1)[sources]
    return torch.stack([logits[row] for row in range(len(job.lengths))]), Cache(layers=layers)


def _fill_gaps(going_on: list[bool]) -> list[int]:
    """The rows to keep, with those from the end moved into the gaps, so that few rows move."""
    count = sum(going_on)
    spare = [place for place in range(count, len(going_on)) if going_on[place]]
    return [place if going_on[place] else spare.pop() for place in range(count)]
