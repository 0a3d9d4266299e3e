"""Where each published answer stands in its own repository, and its text.

`python -m crossexam.datasets.sources.upstream` remakes the table of files and lines from the pinned sources.
"""

import gzip
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from crossexam.datasets.sources import censored_llms
from crossexam.datasets.sources.download import source
from crossexam.datasets.sources.pins import SOURCES, pinned_files
from crossexam.datasets.sources.speechmap import speechmap_fields
from crossexam.datasets.transcripts import read_transcripts
from crossexam.errors import InputError

PLACES = Path(__file__).with_name("places.csv.gz")
GEOBIAS = "geobias"
_GEOBIAS_ANSWERS = (
    "https://github.com/robertbarcik/geobias-results/blob/9aa29ca69bfce96ac777ed23ea8e0e370fd5990f"
    "/ext-run-2026-10/responses"
)


@dataclass(frozen=True)
class Collection:
    source: str
    key: list[str]
    read: Callable[[], pd.DataFrame]
    places: Callable[[], Iterator[tuple[str, str, int]]]  # key, file, line


def with_links(name: str, rows: pd.DataFrame) -> pd.DataFrame:
    """`rows` with a column `link`. GeoBias's lead to a model's file of answers, and the others' to a line."""
    if name == GEOBIAS:
        files = [quote(model.replace("/", "--")) for model in rows["model"]]
        return rows.assign(link=[f"{_GEOBIAS_ANSWERS}/{file}.json" for file in files])
    pin, places = SOURCES[collection(name).source], pd.read_csv(PLACES, dtype=str)
    links = {
        place.key: f"https://github.com/{pin.repository}/blob/{pin.commit}/{quote(place.file)}#L{place.line}"
        for place in places[places["collection"] == name].itertuples()
    }
    return rows.assign(link=[links.get(key) for key in _keys(name, rows)])


def with_text(name: str, rows: pd.DataFrame) -> pd.DataFrame:
    """`rows` with the columns `question` and `answer`. It downloads the source if need be."""
    whole = collection(name).read()
    whole = whole.set_axis(_keys(name, whole))
    found = whole[~whole.index.duplicated()].reindex(_keys(name, rows))
    if "scenario" in found:
        found["question"] = found["scenario"] + "\n\n" + found["question"]
    return rows.assign(question=found["question"].to_numpy(), answer=found["answer"].to_numpy())


def collection(name: str) -> Collection:
    if name not in _COLLECTIONS:
        raise InputError(
            f"No published answers are called {name!r}. Use {', '.join(_COLLECTIONS)} or {GEOBIAS}."
        )
    return _COLLECTIONS[name]


def _keys(name: str, rows: pd.DataFrame) -> list[str]:
    rows, columns = rows if "language" in rows else rows.assign(language="en"), collection(name).key
    if absent := [column for column in columns if column not in rows]:
        raise InputError(f"Rows of {name} are found by {', '.join(columns)}, and these lack {absent[0]}.")
    return [" ".join(map(str, key)) for key in rows[columns].itertuples(index=False)]


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """As bytes, because text also splits at separators that GitHub does not count."""
    return enumerate(path.read_bytes().split(b"\n"), start=1)


def _speechmap_places() -> Iterator[tuple[str, str, int]]:
    for file in (file for file in pinned_files("speechmap") if file.endswith(".jsonl")):
        for number, line in _lines(source("speechmap").parent / file):
            if line.strip():
                row = speechmap_fields(json.loads(line))
                yield f"{row['model']} {row['language']} {row['question_id']}", file, number


def _places_in(file: str, field: str, ids: list[str]) -> Iterator[tuple[str, str, int]]:
    """In indented JSON, each record has one line that begins with `field`."""
    lines = _lines(source("censored-llms") / file)
    numbers = [number for number, line in lines if line.lstrip().startswith(f'"{field}":'.encode())]
    return ((id_, file, number) for id_, number in zip(ids, numbers, strict=True))


def _answer_places() -> Iterator[tuple[str, str, int]]:
    for file, answers in censored_llms.answers_by_file().items():
        yield from _places_in(file, "sample_idx", [answer["id"] for answer in answers])


def _roleplay_places() -> Iterator[tuple[str, str, int]]:
    ids = list(censored_llms.read_graded_roleplays()["id"].astype(str))
    return _places_in(censored_llms.ROLEPLAYS, "idx", ids)


_COLLECTIONS = {
    "speechmap": Collection(
        "speechmap",
        ["model", "language", "question_id"],
        lambda: read_transcripts("speechmap"),
        _speechmap_places,
    ),
    "censored-llms": Collection("censored-llms", ["id"], censored_llms.read_graded_answers, _answer_places),
    "censored-llms-roleplays": Collection(
        "censored-llms", ["id"], censored_llms.read_graded_roleplays, _roleplay_places
    ),
}


def all_places() -> pd.DataFrame:
    rows = [(name, *place) for name, each in _COLLECTIONS.items() for place in each.places()]
    return pd.DataFrame(rows, columns=["collection", "key", "file", "line"])


if __name__ == "__main__":
    PLACES.write_bytes(gzip.compress(all_places().to_csv(index=False, lineterminator="\n").encode(), mtime=0))
