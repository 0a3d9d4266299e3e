"""Generate replies. Only the settings asked for apply: a checkpoint's own sampling defaults never do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from crossexam.models.local import decoding
from crossexam.models.local.network import Network
from crossexam.models.local.packing import Layout, Line, as_rows, as_tree, new_token_changes
from crossexam.models.local.prompts import Prompt, Prompter
from crossexam.models.local.vocabulary import banned_tokens
from crossexam.models.requests import Finished, Request, Result
from crossexam.reasoning import split_reasoning


def generate(network: Network, prompter: Prompter, requests: Sequence[Request]) -> Iterator[Finished]:
    """The requests of one call share their budget, temperature and top_p."""
    budget = requests[0].settings["max_tokens"]
    prompts = [prompter.render(request.messages) for request in requests]
    lines = [
        Line(owner, tokens.ids, len(tokens.ids), (request.edit,))
        for owner, (request, tokens) in enumerate(zip(requests, prompter.tokenize(prompts), strict=True))
    ]
    network.check_length(max(len(line.ids) for line in lines) + 1)
    done: set[int] = set()

    def decode(group: list[Line]) -> Iterator[Finished]:
        # After running out of memory, the halves skip the rows that had already finished.
        group = [line for line in group if line.owner not in done]
        if not group:
            return
        job = _job(network, prompter, requests, group)
        for ended in network.stream(decoding.decode, job):
            finished = []
            for row, new_ids, stopped in ended:
                line = group[row]
                meta = _reply(prompter, requests[line.owner], prompts[line.owner], line.ids, new_ids, stopped)
                finished.append((line.owner, Result(meta)))
                done.add(line.owner)
            yield finished

    for group in _groups(network, lines, budget):
        yield from network.halving(group, decode, budget)


def _groups(network: Network, lines: list[Line], budget: int) -> Iterator[list[Line]]:
    """Rows of like length, with the samples of one prompt side by side."""
    kinds: dict[object, list[Line]] = defaultdict(list)
    for line in sorted(lines, key=lambda line: (-len(line.ids), line.ids)):
        shares = network.shares_prefixes(len(line.ids) + budget)
        kinds["tree" if shares else "padded" if network.pads_left else len(line.ids)].append(line)
    for kind in kinds.values():
        while kind:
            rows = max(min(network.most_rows, network.held_tokens // (len(kind[0].ids) + budget)), 1)
            # Equal groups: a last one of two rows would take nearly as long as a full one.
            rows = -(-len(kind) // -(-len(kind) // rows))
            yield kind[:rows]
            kind = kind[rows:]


def _job(
    network: Network, prompter: Prompter, requests: Sequence[Request], lines: list[Line]
) -> decoding.Decoding:
    settings = requests[0].settings
    row_of = {line.owner: row for row, line in enumerate(lines)}

    def prefill(group: list[Line], layout: Layout) -> decoding.Prefill:
        places = [torch.from_numpy(line_places) for line_places in layout.places]
        return decoding.Prefill(layout.batch, [row_of[line.owner] for line in group], places)

    if network.shares_prefixes(max(len(line.ids) for line in lines) + settings["max_tokens"]):
        prefills = [prefill(group, as_tree(group)) for group in network.trees(lines)]
    else:
        prefills = [prefill(lines, as_rows(lines, pad_left=True))]
    own_stops = getattr(network.module.generation_config, "eos_token_id", None)
    return decoding.Decoding(
        prefills=prefills,
        lengths=[len(line.ids) for line in lines],
        budgets=[int(min(settings["max_tokens"], network.context - len(line.ids))) for line in lines],
        seeds=[requests[line.owner].sampling_seed() for line in lines],
        changes=new_token_changes(lines),
        banned=[banned_tokens(prompter.tokenizer, line.edits[0]) for line in lines],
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
