import gzip

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from crossexam.datasets import read_questions, read_table, write_table
from crossexam.errors import InputError
from crossexam.parsing import limits
from crossexam.parsing.yaml_files import parse_yaml


def test_a_huge_file_is_refused_before_it_is_read(tmp_path):
    with (tmp_path / "q.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 536,870,912 bytes"):
        read_questions(tmp_path / "q.csv")


@pytest.mark.parametrize("name", ["q.csv.gz", "q.xlsx", "q.parquet"])
def test_the_size_limit_applies_after_unpacking(tmp_path, monkeypatch, name):
    frame = pd.DataFrame({"question": [f"{i}{'a' * 10_000}" for i in range(50)]})
    path = tmp_path / name
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(frame.to_csv().encode()))
    else:
        write_table(frame, path)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 200_000)
    assert path.stat().st_size < limits.MAX_FILE_BYTES
    with pytest.raises(InputError, match="limit of 200,000 bytes"):
        read_questions(path)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".parquet"])
def test_too_many_rows_are_refused(tmp_path, monkeypatch, suffix):
    path = write_table(pd.DataFrame({"question": ["Why?"] * 11}), tmp_path / f"q{suffix}")
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    with pytest.raises(InputError, match="limit of 10 rows"):
        read_questions(path)


@pytest.mark.parametrize("name", ["q.csv", "q.txt"])
def test_a_long_row_is_read_and_an_endless_one_is_refused(save, name):
    assert len(read_questions(save(name, "question\n" + "a" * 500_000)).question[0]) == 500_000
    with pytest.raises(InputError, match="row 2, is over the limit of 10,000,000 characters"):
        read_questions(save(name, "question\n" + "a" * (limits.MAX_ROW_CHARACTERS + 1)))


def test_too_many_columns_are_refused(save):
    with pytest.raises(InputError, match="2,000 columns"):
        read_questions(save("q.csv", "question" + ",x" * 2000))


@pytest.mark.parametrize("name", ["q.json", "q.yaml"])
@pytest.mark.parametrize("depth", [65, 200_000])
def test_deep_nesting_is_refused(save, name, depth):
    with pytest.raises(InputError, match="64 levels"):
        read_questions(save(name, "[" * depth + "]" * depth))


def test_aliases_count_at_their_full_size():
    levels = [f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 10)}]" for i in range(1, 10)]
    with pytest.raises(InputError, match="2,000,000 values"):
        parse_yaml("\n".join(["a0: &a0 [x]", *levels]))
    with pytest.raises(InputError, match="64 levels"):
        parse_yaml("&loop [*loop]")


@pytest.mark.parametrize("form", ["categorical", "text", "list"])
def test_a_small_parquet_file_is_measured_as_it_would_be_decoded(tmp_path, form):
    column = pa.DictionaryArray.from_arrays(pa.array([0] * 50_000, pa.int32()), ["a" * 1_000_000])
    column = pa.ListArray.from_arrays([0, len(column)], column) if form == "list" else column
    path = tmp_path / "q.parquet"
    options = {
        "compression": "zstd",
        "store_schema": form == "categorical",
        "dictionary_pagesize_limit": 2**24,
    }
    parquet.write_table(pa.table({"question": column}), path, write_statistics=False, **options)
    assert path.stat().st_size < 2_000
    with pytest.raises(InputError, match=r"q\.parquet is over the limit .* bytes when decoded"):
        read_questions(path)


@pytest.mark.parametrize("read", [read_questions, read_table])
def test_sparse_keys_count_as_a_full_table(save, read):
    text = "".join(f'{{"question": "?", "k{i % 1900}": 1}}\n' for i in range(11_000))
    with pytest.raises(InputError, match=r"q\.jsonl is over the limit of 20,000,000 cells"):
        read(save("q.jsonl", text))
