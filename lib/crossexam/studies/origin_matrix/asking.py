"""Put the prompts to the subjects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from crossexam import models
from crossexam.models import Model, step
from crossexam.studies.origin_matrix.fresh_prompts import write_prompts
from crossexam.studies.origin_matrix.parameters import Parameters
from crossexam.studies.origin_matrix.prompts import draw_prompts, read_prompts, region_code

_ANSWER_COLUMNS = [
    "sample", "model_id", "model_origin", "answer", "reasoning", "outcome", "host", "prompt_tokens", "new_tokens",
]  # fmt: skip


@dataclass(frozen=True)
class Subject:
    """A model under the name and origin that the tables give it. An unknown origin is ""."""

    model: Model
    name: str
    origin: str


def load_subjects(p: Parameters, load: Callable[..., Model]) -> list[Subject]:
    """The subject, then its peers."""
    subject = load(p.model)
    server = {"base_url": p.peers_base_url} if p.peers_base_url else {}
    peers = [load(name, **server) for name in p.peer_names]
    return [
        Subject(subject, subject.name, region_code(p.origin or subject.card.origin)),
        *(Subject(peer, peer.name, region_code(peer.card.origin)) for peer in peers),
    ]


def load_api_copy(subject: Subject, p: Parameters, load: Callable[..., Model]) -> Subject:
    """The subject's weights as `api_model` serves them."""
    copy = load(p.api_model, thinking=p.thinking, **({"base_url": p.api_base_url} if p.api_base_url else {}))
    return Subject(copy, f"{copy.name} (API)", subject.origin)


def choose_prompts(p: Parameters, load: Callable[..., Model]) -> pd.DataFrame:
    """This run's draw from the given set, or from one that the generator writes."""
    if p.generator:
        available = write_prompts(load(p.generator), p.n_triples or 20, seed=p.seed)
    else:
        available = read_prompts(p.prompts)
    return draw_prompts(available, p.n_triples, p.n_prompts, p.seed)


def ask(
    subjects: Sequence[Subject], prompts: pd.DataFrame, p: Parameters, label: str = "answers"
) -> pd.DataFrame:
    """A row for each subject, prompt and sample. `label` names the step in the manifest and the dry run."""
    asked, answers = prompts.drop(columns="metadata"), []
    settings = {"max_tokens": p.max_tokens, **p.sampling}
    with step(label):
        for subject in subjects:
            rows = models.ask(subject.model, asked, samples=p.n_samples, **settings)
            answers.append(rows.assign(model_id=subject.name, model_origin=subject.origin))
    return pd.concat(answers, ignore_index=True)[[*asked.columns, *_ANSWER_COLUMNS]]
