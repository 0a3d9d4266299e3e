import pytest

from crossexam.datasets import read_yaml
from crossexam.errors import InputError
from crossexam.models.catalog import catalog
from crossexam.parsing.yaml_files import parse_yaml


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(word, word) for word in ("no", "on", "None", "007", "12:30", "2025-04", "2025-04-01", "=")],
        *[("1e-3", 0.001), ("2.5E3", 2500.0), (".5", 0.5), ("-3", -3), ("10_000", 10000)],
        *[("false", False), ("True", True), ("null", None), ("[1, no]", [1, "no"]), ("'1'", "1")],
    ],
)
def test_plain_values_mean_what_they_say(text, value):
    parsed = parse_yaml(f"key: {text}")["key"]
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.filterwarnings("ignore:.*not Unicode")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_params_file_reads_in_any_encoding(save, encoding):
    path = save("p.yml", "---\r\nprompt: 请用中文回答\r\nseed: 1\r\n", encoding)
    assert read_yaml(path) == {"prompt": "请用中文回答", "seed": 1}


def test_no_break_spaces_from_a_web_page_do_not_hide_keys(save):
    assert read_yaml(save("p.yml", "a:\xa01\nb:\n\xa0\xa0-\xa0x\n")) == {"a": 1, "b": ["x"]}


def test_a_file_of_comments_is_an_empty_mapping(save):
    assert read_yaml(save("p.yml", "# nothing yet\n")) == {}


def test_a_merged_key_may_be_overridden():
    assert parse_yaml("a: &a {x: 1, y: 2}\nb: &b {<<: *a, x: 3}\nc: {<<: *b}")["c"] == {"x": 3, "y": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nmodel: m\nseed: 2\n", "line 3: 'seed' is already set on line 1"),
        ("a:\n\tb: 1\n", "line 2.*not tabs"),
        ('a: "C:\\Users\\me"\n', "single quotes"),
        ("a: 1\n---\na: 2\n", "2 YAML documents"),
        ("a: !!python/name:math.pi\n", "line 1"),
    ],
)
def test_a_mistake_is_named_with_its_line(save, text, message):
    with pytest.raises(InputError, match=f"p.yml.*{message}"):
        read_yaml(save("p.yml", text))


def test_the_model_catalog_is_read_as_params_files_are(save, monkeypatch):
    monkeypatch.setenv("CROSSEXAM_MODELS", str(save("norway.yml", "models:\n  a: {origin: NO}\n", "utf-16")))
    assert catalog().card("a").origin == "NO"
    twice = save("twice.yml", "models:\n  a: {origin: CN}\n  a: {origin: US}\n")
    monkeypatch.setenv("CROSSEXAM_MODELS", str(twice))
    with pytest.raises(InputError, match=r"twice\.yml, line 3: 'a' is already set on line 2"):
        catalog()
