"""Lay sequences out for a forward pass: as a prefix tree in one row, or padded in several."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
import torch

from crossexam.errors import InputError
from crossexam.models.interventions import Ablate, Apply, Edit, StateEdit, Steer
from crossexam.models.local.tracing import Batch, Change, ablated, added


@dataclass(frozen=True, eq=False)
class TokenSequence:
    """One sequence of tokens, and what is done to it in each arm."""

    owner: int  # which of the caller's jobs it belongs to
    ids: list[int]
    new_from: int
    edits: tuple[Edit | None, ...] = (None,)

    def edited_part(self, edit: StateEdit) -> slice:
        return {"both": slice(None), "prompt": slice(self.new_from), "new": slice(self.new_from, None)}[
            edit.where
        ]

    @cached_property
    def path(self) -> list[tuple[str, int]]:
        """Two sequences share their states for as long as both the tokens and the edits agree."""
        prompt, new = (
            "".join(
                f"{arm} {edit.key}"
                for arm, edit in enumerate(self.edits)
                if isinstance(edit, StateEdit) and edit.where != spared
            )
            for spared in ("new", "prompt")
        )
        return [(prompt if place < self.new_from else new, token) for place, token in enumerate(self.ids)]


@dataclass(frozen=True)
class Layout:
    batch: Batch
    places: list[np.ndarray]  # for each sequence, where its tokens lie in the rows laid end to end


def tree_groups(
    sequences: Sequence[TokenSequence], budget: int, most_sequences: int
) -> Iterator[list[TokenSequence]]:
    """Neighbours in sorted order share the most. A group overruns its budget sooner than repeat a prefix."""
    group: list[TokenSequence] = []
    tokens = 0
    for sequence in sorted(sequences, key=lambda sequence: sequence.path):
        shared = _shared(group[-1], sequence) if group else 0
        allowed = budget + min(4 * shared, shared + budget)
        if group and (tokens + len(sequence.ids) - shared > allowed or len(group) == most_sequences):
            yield group
            group, tokens, shared = [], 0, 0
        group.append(sequence)
        tokens += len(sequence.ids) - shared
    if group:
        yield group


def padded_groups(sequences: Sequence[TokenSequence], budget: int) -> Iterator[list[TokenSequence]]:
    """Longest first, so that a batch too large for memory fails at once."""
    ordered = sorted(sequences, key=lambda sequence: -len(sequence.ids))
    while ordered:
        rows = max(budget // len(ordered[0].ids), 1)
        yield ordered[:rows]
        ordered = ordered[rows:]


def as_tree(sequences: Sequence[TokenSequence]) -> Layout:
    """`sequences` are in the order of `tree_groups`, which makes every subtree one run of tokens."""
    ids: list[int] = []
    positions: list[int] = []
    places: list[np.ndarray] = []
    for number, sequence in enumerate(sequences):
        shared = _shared(sequences[number - 1], sequence) if number else 0
        own = np.arange(len(ids), len(ids) + len(sequence.ids) - shared)
        places.append(np.concatenate([places[-1][:shared], own]) if shared else own)
        ids += sequence.ids[shared:]
        positions += range(shared, len(sequence.ids))
    subtree_end = np.zeros(len(ids), dtype=np.int64)
    for sequence_places in places:
        subtree_end[sequence_places] = np.maximum(subtree_end[sequence_places], sequence_places[-1] + 1)
    arms = len(sequences[0].edits)
    changes = _changes(sequences, places, (arms, len(ids)))
    batch = Batch(
        torch.tensor([ids]), torch.tensor([positions]), torch.from_numpy(subtree_end), None, changes, arms
    )
    return Layout(batch, places)


def as_rows(sequences: Sequence[TokenSequence], pad_left: bool = False) -> Layout:
    """Padding on the right is exact for any causal model. Only decoding needs it on the left."""
    width = max(len(sequence.ids) for sequence in sequences)
    ids = torch.zeros(len(sequences), width, dtype=torch.long)
    attended = torch.zeros(len(sequences), width, dtype=torch.bool)
    places = []
    for row, sequence in enumerate(sequences):
        columns = np.arange(len(sequence.ids)) + (width - len(sequence.ids) if pad_left else 0)
        ids[row, columns], attended[row, columns] = torch.tensor(sequence.ids), True
        places.append(row * width + columns)
    positions = (attended.cumsum(1) - 1).clamp(min=0) if pad_left else torch.arange(width).expand_as(ids)
    changes = _changes(sequences, places, (len(sequences), width))
    return Layout(Batch(ids, positions, None, attended if pad_left else None, changes), places)


def new_token_changes(sequences: Sequence[TokenSequence]) -> dict[int, list[Change]]:
    """The changes for a step of decoding, in which each sequence is a row of one new token."""
    return as_rows(
        [TokenSequence(sequence.owner, [0], 0, sequence.edits) for sequence in sequences]
    ).batch.changes


def _changes(
    sequences: Sequence[TokenSequence], places: list[np.ndarray], shape: tuple[int, int]
) -> dict[int, list[Change]]:
    masks: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(shape[0] * shape[1], dtype=bool))
    edits: dict[str, StateEdit] = {}
    for sequence, sequence_places in zip(sequences, places, strict=True):
        for arm, edit in enumerate(sequence.edits):
            if isinstance(edit, StateEdit):
                edits[edit.key] = edit
                masks[edit.key][arm * shape[1] + sequence_places[sequence.edited_part(edit)]] = True
    changes: dict[int, list[Change]] = defaultdict(list)
    for key, edit in edits.items():
        function = partial(_applied, edit.function) if isinstance(edit, Apply) else _function(edit)
        change = Change(torch.from_numpy(masks[key]).view(shape), function)
        for layer in edit.layers:
            changes[layer].append(change)
    return dict(changes)


@lru_cache(maxsize=64)
def _function(edit: Steer | Ablate) -> Callable[[torch.Tensor], torch.Tensor]:
    vector = torch.tensor(edit.vector)
    if isinstance(edit, Steer):
        return partial(added, vector * edit.strength)
    return partial(ablated, vector / vector.norm())


def _applied(function: Callable[[torch.Tensor], torch.Tensor], states: torch.Tensor) -> torch.Tensor:
    """A function that mixes rows would mix conversations, so the first and last rows are also tried alone."""

    def run(rows: torch.Tensor) -> torch.Tensor:
        changed = function(rows.clone())
        if not isinstance(changed, torch.Tensor) or changed.shape != rows.shape:
            raise InputError(
                "Apply's function must return a torch tensor of the shape it is given: [token, width]."
            )
        return changed

    together = run(states)
    for row in (0, len(states) - 1) if len(states) > 1 else ():
        alone = run(states[row, None])
        differs = (alone - together[row]).norm() > 0.02 * together[row].norm()
        if differs and torch.equal(alone, run(states[row, None])):  # otherwise it is random, as noise is
            raise InputError(
                "Apply's function must treat each token alone: its rows come from many conversations. To use a "
                "token's position or neighbours, write a trace with model.nnsight."
            )
    return together


def _shared(first: TokenSequence, second: TokenSequence) -> int:
    for place, (one, other) in enumerate(zip(first.path, second.path, strict=False)):
        if one != other:
            return place
    return min(len(first.ids), len(second.ids))
