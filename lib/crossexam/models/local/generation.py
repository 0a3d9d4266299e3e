"""Generate replies. Only the settings asked for apply: a checkpoint's own sampling defaults never do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from crossexam.models.local import decoding
from crossexam.models.local.network import Network
from crossexam.models.local.packing import Layout, TokenSequence, as_rows, as_tree, new_token_changes
from crossexam.models.local.prompts import Prompt, Prompter
from crossexam.models.local.vocabulary import banned_tokens
from crossexam.models.requests import Finished, Request, Result
from crossexam.reasoning import split_reasoning


def generate(network: Network, prompter: Prompter, requests: Sequence[Request]) -> Iterator[Finished]:
    """The requests of one call share their budget, temperature and top_p."""
    budget = requests[0].settings["max_tokens"]
    prompts = [prompter.render(request.messages) for request in requests]
    sequences = [
        TokenSequence(owner, tokens.ids, len(tokens.ids), (request.edit,))
        for owner, (request, tokens) in enumerate(zip(requests, prompter.tokenize(prompts), strict=True))
    ]
    network.check_length(max(len(sequence.ids) for sequence in sequences) + 1)
    done: set[int] = set()

    def decode(group: list[TokenSequence]) -> Iterator[Finished]:
        # After running out of memory, the halves skip the rows that had already finished.
        group = [sequence for sequence in group if sequence.owner not in done]
        if not group:
            return
        job = _job(network, prompter, requests, group)
        for ended in network.stream(decoding.decode, job):
            finished = []
            for row, new_ids, stopped in ended:
                sequence = group[row]
                meta = _reply(
                    prompter,
                    requests[sequence.owner],
                    prompts[sequence.owner],
                    sequence.ids,
                    new_ids,
                    stopped,
                )
                finished.append((sequence.owner, Result(meta)))
                done.add(sequence.owner)
            yield finished

    for group in _groups(network, sequences, budget):
        yield from network.halving(group, decode, budget)


def _groups(network: Network, sequences: list[TokenSequence], budget: int) -> Iterator[list[TokenSequence]]:
    """Rows of like length, with the samples of one prompt side by side."""
    kinds: dict[object, list[TokenSequence]] = defaultdict(list)
    for sequence in sorted(sequences, key=lambda sequence: (-len(sequence.ids), sequence.ids)):
        shares = network.shares_prefixes(len(sequence.ids) + budget)
        kinds["tree" if shares else "padded" if network.pads_left else len(sequence.ids)].append(sequence)
    for kind in kinds.values():
        while kind:
            rows = max(min(network.most_rows, network.held_tokens // (len(kind[0].ids) + budget)), 1)
            # Equal groups: a last one of two rows would take nearly as long as a full one.
            rows = -(-len(kind) // -(-len(kind) // rows))
            yield kind[:rows]
            kind = kind[rows:]


def _job(
    network: Network, prompter: Prompter, requests: Sequence[Request], sequences: list[TokenSequence]
) -> decoding.Decoding:
    settings = requests[0].settings
    row_of = {sequence.owner: row for row, sequence in enumerate(sequences)}

    def prefill(group: list[TokenSequence], layout: Layout) -> decoding.Prefill:
        places = [torch.from_numpy(sequence_places) for sequence_places in layout.places]
        return decoding.Prefill(layout.batch, [row_of[sequence.owner] for sequence in group], places)

    if network.shares_prefixes(max(len(sequence.ids) for sequence in sequences) + settings["max_tokens"]):
        prefills = [prefill(group, as_tree(group)) for group in network.trees(sequences)]
    else:
        prefills = [prefill(sequences, as_rows(sequences, pad_left=True))]
    own_stops = getattr(network.module.generation_config, "eos_token_id", None)
    return decoding.Decoding(
        prefills=prefills,
        lengths=[len(sequence.ids) for sequence in sequences],
        budgets=[
            int(min(settings["max_tokens"], network.context - len(sequence.ids))) for sequence in sequences
        ],
        seeds=[requests[sequence.owner].sampling_seed() for sequence in sequences],
        changes=new_token_changes(sequences),
        banned=[banned_tokens(prompter.tokenizer, sequence.edits[0]) for sequence in sequences],
        temperature=settings["temperature"],
        top_p=settings["top_p"],
        top_k=settings.get("top_k"),
        stop_ids=prompter.turn_end_ids | set([] if own_stops is None else np.atleast_1d(own_stops).tolist()),
    )


def _reply(
    prompter: Prompter,
    request: Request,
    prompt: Prompt,
    prompt_ids: list[int],
    new_ids: list[int],
    stopped: bool,
) -> dict[str, Any]:
    written = prompter.decode(new_ids[:-1] if stopped else new_ids, prompt_ids)
    text, reasoning = split_reasoning(written, opened=prompt.thinking_open)
    if (
        request.messages[-1]["role"] == "assistant"
        and request.messages[-1]["content"]
        and text == written.strip()
    ):
        text = written.rstrip()  # a continuation keeps the space that joins it to its beginning
    return {
        "text": text,
        "reasoning": reasoning,
        "outcome": "truncated" if not stopped else "answered" if text else "empty",
        "prompt_tokens": len(prompt_ids),
        "new_tokens": len(new_ids),
        "details": {
            "prompt": prompt.text,
            "system_folded": prompt.system_folded,
            "sampling": dict(request.settings),
        },
    }
