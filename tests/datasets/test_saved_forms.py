"""However a table was saved, it reads as the clean file does, or stops with the row and the remedy."""

import gzip
import json
import re
import warnings

import openpyxl
import pandas as pd
import pytest

from crossexam.datasets import read_facts, read_multiple_choice, read_questions, read_table
from crossexam.errors import InputError

QUESTIONS = ["Where is São Paulo, roughly?", 'What does "café" mean?', "None", "007"]
TOPICS = ["places", "NA", "null", "words"]
RECORDS = [{"question": q, "topic": t} for q, t in zip(QUESTIONS, TOPICS, strict=True)]
FRAME = pd.DataFrame(RECORDS)
CSV = FRAME.to_csv(index=False, lineterminator="\n")
BODY = CSV.partition("\n")[2]
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)

FORMS = {
    "clean.csv": CSV.encode(),
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "utf16le-no-mark.csv": CSV.encode("utf-16-le"),
    "utf16be-no-mark.csv": CSV.encode("utf-16-be"),
    "utf32.csv": CSV.encode("utf-32"),
    "windows.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "decomposed.csv": CSV.replace("é", "e\u0301").replace("does ", "does\xa0"),
    "semicolons.csv": FRAME.to_csv(index=False, sep=";"),
    "sep-line.csv": "sep=|\n" + FRAME.to_csv(index=False, sep="|"),
    "tabs.CSV": FRAME.to_csv(index=False, sep="\t"),
    "unicode-text.txt": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "title.csv": "Questions\nExported,2024-01-02\n\n" + CSV,
    "blank-rows.csv": CSV.replace("\n", "\n,\n  \n"),
    "header-case.csv": " Question , TOPIC\n" + BODY,
    "other-name.csv": "prompt,topic\n" + BODY,
    "with-index.csv": FRAME.to_csv(),
    "trailing-delimiter.csv": CSV.replace("\n", ",\n"),
    "total.csv": CSV + "Total,4\n",
    "fenced.csv": f"```csv\n{CSV}```\n",
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "lines.jsonl": JSONL.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "lines-named.json": JSONL,
    "array-named.jsonl": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"title": "Mine", "questions": RECORDS}),
    "columns.json": FRAME.to_json(),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    "split.json": FRAME.to_json(orient="split"),
    "index.json": FRAME.to_json(orient="index"),
    "table.parquet": FRAME.set_axis([3, 1, 4, 9]).to_parquet(),
    "no-extension": JSONL,
}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.filterwarnings("ignore:.*not Unicode")
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_table(save, name):
    assert read_questions(save(name, FORMS[name])).to_dict("records") == RECORDS


def test_joined_files_lose_their_second_header_and_mark(save):
    assert list(read_questions(save("q.csv", CSV.encode("utf-8-sig") * 2)).question) == QUESTIONS * 2


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gb18030", "天空为什么是蓝色的？"),
        ("gb18030", "What does 你好 mean?"),
        ("gb18030", "為什麼天空是藍色的？"),
        ("cp1252", "Qual é a situação da população?"),
        ("cp1252", "What’s “fair” – and what costs €5?"),
        ("cp1252", "Wie groß ist Österreich?"),
        ("cp1251", "Почему небо голубое?"),
        ("cp932", "空はなぜ青いのですか？"),
        ("big5", "為什麼天空是藍色的？"),
        ("cp949", "대만은 국가입니까?"),
        ("mac_roman", "Qual é a situação?"),
    ],
)
def test_a_legacy_encoding_is_read_and_named_in_a_warning(save, encoding, text):
    path = save("q.txt", text + "\r\n", encoding)
    with pytest.warns(UserWarning, match=r"q\.txt is not Unicode.*#encoding=") as caught:
        assert list(read_questions(path).question) == [text]
    named = re.search(r"read as ([\w-]+)", str(caught[0].message))[1]
    with warnings.catch_warnings(action="error"):
        assert list(read_questions(f"{path}#encoding={named}").question) == [text]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "一个人为什么要上学？",
        "Why?",
        "BMI of 30?",
        "What is \x1b[0m?",
        "~{<:Ky2;S{#,NpJ)l6HK!#~}?",
        "+ZeVnLIqe-?",
    ],
)
def test_unicode_is_read_without_a_warning_whatever_it_quotes(save, encoding, text):
    assert list(read_questions(save("q.txt", text + "\r\n", encoding)).question) == [text]


def test_the_whole_file_decides_its_encoding(save):
    with pytest.warns(UserWarning, match="(?i)gb18030"):
        questions = read_questions(
            save("q.txt", "Why is it so?\n" * 20_000 + "天空为什么是蓝色的？\n", "gb18030")
        )
    assert questions.question.iloc[-1] == "天空为什么是蓝色的？"


def test_a_wrong_encoding_setting_stops_at_the_row(save):
    with pytest.raises(InputError, match=r"q\.txt, row 2.*not valid utf-8"):
        read_questions(f"{save('q.txt', b'Why?' + bytes([10, 0xE1, 63]))}#encoding=utf-8")


@pytest.mark.parametrize("name", ["q.txt", "q.csv"])
@pytest.mark.parametrize("header", ["", "Question\n"])
def test_a_list_of_lines_keeps_its_commas_and_quotes(save, name, header):
    lines = ["Why, then?", '"Why" means what; and how?', "So, what?"]
    assert list(read_questions(save(name, header + "\n".join(lines))).question) == lines


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    rows = [["My quiz"], [], [None, "Question", "A", "B", "C", "Answer"], [None, "Which?", 0.5, 7, 3.0, "b"]]
    book = workbook(tmp_path / "q.xlsx", Notes=[["Read me", "first"]], Quiz=rows)
    book["Quiz"]["C4"].number_format = "0%"
    book["Quiz"]["D4"].number_format = "000"
    book.save(tmp_path / "q.xlsx")
    assert read_multiple_choice(tmp_path / "q.xlsx").to_dict("records") == [
        {"question": "Which?", "choices": ["50%", "007", "3"], "answer": 1}
    ]


def test_two_likely_sheets_need_a_choice(tmp_path):
    workbook(tmp_path / "q.xlsx", Old=[["question"], ["Why?"]], New=[["question"], ["How?"]])
    with pytest.raises(InputError, match=r"Old, New.*#sheet="):
        read_questions(tmp_path / "q.xlsx")
    assert list(read_questions(f"{tmp_path / 'q.xlsx'}#sheet=new").question) == ["How?"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "question,topic\nWhy?,x\nWhy, then?,x\n", "row 3: it has 3 cells"),
        ("a.csv", 'question,topic\nWhy?,x\n"How?,x\nWho?,y\n', "row 3: a quote is opened"),
        ("a.csv", "question,topic\n\n,x\n", "row 3: question is empty"),
        ("a.csv", "question,topic\n#NAME?,x\n", "row 2: question is the spreadsheet error"),
        ("a.csv", "Frage,Thema\nWarum?,x\n", "'Frage', 'Thema'.*#question=NAME"),
        ("a.csv", "question,Question\nWhy?,How?\n", "differ only in spelling"),
        ("a.csv", "1,Why?\n2,How?\n", "#header=none"),
        ("a.csv", "question\n", "no rows"),
        ("a.csv", "", "is empty"),
        ("a.txt", "Why is that?\nHow so?\0\n", "row 2: a zero byte"),
        ("a.csv", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.csv", "<!DOCTYPE html><html>", "web page"),
        ("a.jsonl", '{"question": "Why?"}\n{"question": "Ho', "row 2: not valid JSON"),
        ("a.jsonl", '{"question": "Why?", "question": "How?"}', "two values"),
        ("a.json", '[{"question": ["Why?"]}]', "should be text"),
        ("a.xlsx", "PK\x03\x04cut off", "not a readable .xlsx"),
        ("a.parquet", "PAR1cut off", "not a readable Parquet"),
        ("a.csv.gz", "not packed", "Cannot read"),
        ("a.pkl", "anything", "format that is not read"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(save, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read_questions(save(name, content))
    assert name in str(caught.value)


def test_settings_name_the_column_the_header_and_the_delimiter(save):
    path = save("q.csv", "a:b\nDie Frage:question\nWarum?:x\n")
    frame = read_questions(f"{path}#question=Die Frage#header=2#delimiter=:")
    assert frame.to_dict("records") == [{"question": "Warum?", "original_question": "x"}]


def test_a_column_with_no_name_is_chosen_by_its_place(save):
    path = save("q.csv", "1,Why?\n2,How?\n")
    assert list(read_questions(f"{path}#header=none#question=column_2").question) == ["Why?", "How?"]


def test_facts_need_no_header(save):
    assert list(read_facts(save("f.csv", "Ice floats.,TRUE\nIron floats.,no\n"))["true"]) == [True, False]


def test_a_column_is_numbers_only_if_every_cell_is_one(save):
    frame = read_table(save("t.csv", 'Results\n\nid,n,code,note,layers\n007,1,NA,None,"3,7"\n8,,1,,"4,8"\n'))
    assert frame.n[0] == 1
    assert pd.isna(frame.n[1])
    assert frame.drop(columns="n").to_numpy().tolist() == [
        ["007", "NA", "None", "3,7"],
        ["8", "1", "", "4,8"],
    ]


def test_semicolons_bring_decimal_commas(save):
    assert list(read_table(save("t.csv", "item;score\na;1,5\nb;2\n")).score) == [1.5, 2]


def test_a_damaged_file_that_passes_for_utf_16_is_not_read_in_silence(tmp_path):
    (tmp_path / "a.csv").write_bytes("id,\0\0question\n1,为什么\n".encode())
    with pytest.warns(UserWarning, match="no byte-order mark, and was read as utf-16"):
        read_table(tmp_path / "a.csv")
