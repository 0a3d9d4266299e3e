"""The probability that a reply goes on with each choice."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch

from crossexam.models.interventions import BanTokens, Edit
from crossexam.models.local import tracing
from crossexam.models.local.network import Network
from crossexam.models.local.packing import Layout, TokenSequence
from crossexam.models.local.prompts import Prompter
from crossexam.models.local.vocabulary import matching_tokens, spellings
from crossexam.models.requests import Finished, Request, Result

_MOST_ARMS = 12

Spellings = dict[tuple[int, ...], list[tuple[int, tuple[int, ...]]]]


@dataclass
class _Question:
    """One conversation under the arms that are computed together."""

    indices: list[int]
    edits: tuple[Edit | None, ...]
    prompt: str
    ids: list[int]
    new_from: int
    probs: np.ndarray  # [arm, choice], summed as its sequences come back
    sequences_back: int = field(default=0)


def choice_probs(network: Network, prompter: Prompter, requests: Sequence[Request]) -> Iterator[Finished]:
    choices = requests[0].settings["choices"]
    # A choice of several tokens needs the prompt extended by all but its last: its stem.
    by_stem: Spellings = defaultdict(list)
    for column, choice in enumerate(choices):
        for spelling in spellings(prompter.tokenizer, choice):
            by_stem[spelling[:-1]].append((column, spelling))
    questions = _questions(network, prompter, requests, max(map(len, by_stem)))
    alike: dict[tuple[int, str | None], list[TokenSequence]] = defaultdict(list)
    for owner, question in enumerate(questions):
        first = question.edits[0]
        sequences = [
            TokenSequence(owner, [*question.ids, *stem], question.new_from, question.edits)
            for stem in by_stem
        ]
        alike[len(question.edits), first.characters if isinstance(first, BanTokens) else None] += sequences
    for (_, ban), sequences in alike.items():
        banned = matching_tokens(prompter.tokenizer, ban) if ban else None
        for finished in network.run(sequences, partial(_score, network, questions, by_stem, banned)):
            if finished:
                yield finished


def _score(
    network: Network,
    questions: list[_Question],
    by_stem: Spellings,
    banned: torch.Tensor | None,
    sequences: list[TokenSequence],
    layout: Layout,
) -> Finished:
    places: list[int] = []
    tokens: list[int] = []
    sums: list[tuple[_Question, int, slice]] = []
    for sequence, sequence_places in zip(sequences, layout.places, strict=True):
        question = questions[sequence.owner]
        for column, spelling in by_stem[tuple(sequence.ids[len(question.ids) :])]:
            sums.append((question, column, slice(len(tokens), len(tokens) + len(spelling))))
            places += sequence_places[len(question.ids) - 1 :].tolist()
            tokens += spelling
    logprobs = network.call(
        tracing.token_logprobs, layout.batch, torch.tensor(places), torch.tensor(tokens), banned
    )
    for question, column, part in sums:
        question.probs[:, column] += logprobs[:, part].double().sum(1).exp().numpy()
    finished = []
    for sequence in sequences:
        question = questions[sequence.owner]
        question.sequences_back += 1
        if question.sequences_back == len(by_stem):
            meta = {"prompt": question.prompt, "prompt_tokens": len(question.ids)}
            for index, probs in zip(question.indices, question.probs, strict=True):
                finished.append((index, Result({**meta, "probs": probs.tolist()})))
    return finished


def _questions(
    network: Network, prompter: Prompter, requests: Sequence[Request], longest_stem: int
) -> list[_Question]:
    askers: dict[str, list[int]] = defaultdict(list)
    for index, request in enumerate(requests):
        askers[json.dumps(request.messages)].append(index)
    prompts = [prompter.render(requests[indices[0]].messages, answer_now=True) for indices in askers.values()]
    questions = []
    for indices, prompt, tokens in zip(askers.values(), prompts, prompter.tokenize(prompts), strict=True):
        together = [index for index in indices if not isinstance(requests[index].edit, BanTokens)]
        if not (
            len(together) > 1 and network.shares_prefixes(len(tokens.ids) + longest_stem) and network.forks
        ):
            together = []
        groups = [[index] for index in indices if index not in together]
        if together:
            groups += [part.tolist() for part in np.array_split(together, -(-len(together) // _MOST_ARMS))]
        for group in groups:
            edits = tuple(requests[index].edit for index in group)
            probs = np.zeros((len(group), len(requests[0].settings["choices"])))
            questions.append(_Question(group, edits, prompt.text, tokens.ids, len(tokens.ids), probs))
    return questions
