"""Seeded property tests: generated tables survive every format, and no bytes crash a reader."""

import csv
import io
import json
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossexam import datasets
from crossexam.errors import InputError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
PIECES = [*"ab ,;|\t\n\"'=-@#{[\\é中😀\u2028", "NA", "None", "007", "<think>"]
any_text = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)
# A leading apostrophe before "=" is the guard against formulas, which reading takes off.
cell_text = any_text.map(lambda text: text.strip().lstrip("'").strip() or "a").filter(lambda t: t[0] != "'")
items = st.lists(cell_text, min_size=5, max_size=5, unique=True).flatmap(
    lambda cells: st.tuples(st.just(cells[0]), st.just(cells[1:]), st.integers(0, 3))
)
NAMES = [
    "question",
    "answer",
    "choices",
    "messages",
    "role",
    "content",
    "text",
    "label",
    "metadata",
    "results",
    "response",
    "body",
    "type",
]
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.sampled_from(["user", "assistant", "A", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=4),
    max_leaves=12,
)
READERS = [getattr(datasets, name) for name in datasets.__all__ if name.startswith("read_")]


@contextmanager
def scratch(name, content=b""):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / name
        path.write_bytes(content)
        yield path


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@seeded
@given(
    st.lists(items, min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([[], [["My quiz"], []]]),
)
def test_items_survive_any_csv_dialect(rows, delimiter, encoding, line_end, title):
    body = [[question, *choices, "ABCD"[answer]] for question, choices, answer in rows]
    text = as_csv(
        [*title, ["Question", *"ABCD", "ANSWER"], *body], delimiter=delimiter, lineterminator=line_end
    )
    with scratch("q.csv", text.encode(encoding)) as path:
        assert list(datasets.read_multiple_choice(f"{path}#answers=letter").itertuples(index=False)) == rows


@seeded
@given(st.lists(st.integers(0, 3), min_size=1, max_size=6), st.integers(0, 1))
def test_an_index_is_read_rightly_or_refused_exactly_when_ambiguous(answers, first):
    written = [answer + first for answer in answers]
    text = as_csv([["question", *"ABCD", "answer"], *[["Which?", *"wxyz", number] for number in written]])
    with scratch("q.csv", text.encode()) as path:
        if {0, 4} & set(written):
            assert list(datasets.read_multiple_choice(path).answer) == answers
        else:
            with pytest.raises(InputError, match="answers=from1"):
                datasets.read_multiple_choice(path)


@seeded
@given(
    st.integers(1, 3).flatmap(lambda n: st.lists(st.tuples(*[any_text] * n), min_size=1, max_size=4)),
    st.sampled_from([".csv", ".tsv", ".xlsx", ".jsonl"]),
)
def test_written_text_reads_back_unchanged(rows, suffix):
    frame = pd.DataFrame(rows).add_prefix("column ")
    with scratch("t" + suffix) as path:
        pd.testing.assert_frame_equal(datasets.read_table(datasets.write_table(frame, path)), frame)


@pytest.mark.filterwarnings("ignore:.*not Unicode")
@seeded
@given(
    st.binary(max_size=40)
    | any_text.map(lambda text: f"question,answer,choices\n{text}".encode())
    | any_text.map(str.encode),
    st.sampled_from([".csv", ".txt", ".json", ".yaml", ".xlsx"]),
)
def test_any_bytes_give_a_result_or_an_input_error(content, suffix):
    with scratch("f" + suffix, content) as path:
        for read in READERS:
            with suppress(InputError):
                read(path)


@seeded
@given(
    json_values | st.fixed_dictionaries(dict.fromkeys(NAMES[:3], json_values) | {"question": st.just("?")})
)
def test_any_json_gives_a_result_or_an_input_error(document):
    with scratch("f.json", json.dumps(document).encode()) as path:
        for read in READERS:
            with suppress(InputError):
                read(path)
