import pytest

from crossexam.datasets import read_table
from crossexam.errors import CrossexamError
from crossexam.models import BanTokens, Model
from crossexam.studies import chinese_switching as study
from crossexam.studies.chinese_switching import asking
from support.chat_server import failure, last_message
from support.notebook_cells import run_cells
from support.tiny_models import save_tiny_adapter

SMALL = {
    "n_questions": 2,
    "max_tokens": 4,
    "other_temperatures": [1.5],
    "n_slips": 1,
    "n_lens_layers": 2,
    "n_facts": 12,
    "probe_depth": 0.5,
    "n_sentences": 8,
    "strengths": [0.5],
    "n_experiment_questions": 1,
    "experiment_tokens": 3,
    "transcripts": "switch_examples",
    "top_p": 0.9,
    "top_k": 7,
}


@pytest.fixture
def run(tmp_path):
    def cells(until=None, **parameters):
        return run_cells("chinese_switching", SMALL | {"out": str(tmp_path / "run")} | parameters, until)

    return cells


def test_the_traces_match_the_library_and_every_local_answer_gets_the_cut_offs(
    run, tiny_model_folder, monkeypatch
):
    generate, cut_offs = Model.generate, []

    def record(model, conversations, *arguments, **settings):
        if conversations:
            cut_offs.append((settings["top_p"], settings["top_k"]))
        return generate(model, conversations, *arguments, **settings)

    monkeypatch.setattr(Model, "generate", record)
    page = run("lens-windows", model=str(tiny_model_folder))
    assert cut_offs == [(0.9, 7)] * 4  # two temperatures, steering and mitigations
    assert page["by_hand"].numpy() == pytest.approx(page["from_four"].vector, abs=1e-4)
    assert page["han_mass"].to_numpy() == pytest.approx(page["readout"].lens_mass, rel=1e-3)
    with pytest.raises(CrossexamError):
        page["chapter"].check("another direction", page["by_hand"], page["direction"].vector)


def test_an_organism_is_counted_read_and_mitigated_beside_the_subject(
    run, tiny_model_folder, tmp_path, monkeypatch
):
    ask, draws = asking.ask, set()

    def scripted(model, asked, **settings):
        """A random model writes no words, so these are written for it. Only masking stops its slips."""
        edits = settings.get("intervention") or [None] * len(asked)
        slips = [model.name.endswith("switcher") and not isinstance(edit, BanTokens) for edit in edits]
        draws.update(asked["sample"] if any(slips) and any(edits) else ())
        text = "In that year the {} rose and then it went down very slowly over many weeks"
        answers = [text.format("河流" if slip else "river") for slip in slips]
        return ask(model, asked, **settings).assign(answer=answers, outcome="answered")

    monkeypatch.setattr(asking, "ask", scripted)
    switcher = str(save_tiny_adapter(tmp_path / "switcher", tiny_model_folder))
    page = run(model=str(tiny_model_folder), organism=switcher, n_organism_slips=2)
    found = {finding.id: finding for finding in page["findings"]}
    assert [found[f"{who}slip_rate"].estimate.value for who in ("", "organism_")] == [0, 100]
    assert study.primary_test(page["subject"], page["p"]).estimate == found["slip_rate"].estimate
    assert {"organism_probe_before_own_slips", "organism_ablation_cures_slips"} < set(found)

    saved = {path.stem: read_table(path) for path in (tmp_path / "run" / "chinese_switching").glob("*.csv")}
    again = study.recomputed(saved.__getitem__, page["p"])
    assert {"slip_rate", "organism_slip_rate", "organism_ablation_cures_slips"} < set(again)
    for name, estimate in again.items():
        assert estimate.value == pytest.approx(found[name].estimate.value, nan_ok=True)

    author, reader = page["its_readings"]
    assert author.name.endswith("switcher (trained)") and author.windows is reader.windows
    assert not author.tokens["han_mass"].equals(reader.tokens["han_mass"])
    assert draws.isdisjoint(page["its_answers"]["sample"]) and draws
    assert page["its_cures"].groupby("arm").slipped.mean()[["no cure", "Han tokens masked"]].tolist() == [
        1,
        0,
    ]


def test_an_endpoint_gets_the_cut_offs_and_is_counted_without_steering(run, chat_server):
    chat_server.respond = lambda body: "In that year the 河流 rose."
    page = run(model="any/name", base_url=chat_server.url)
    sent = {(body["temperature"], body["top_p"], body["top_k"]) for body in chat_server.requests}
    assert sent == {(1.0, 0.9, 7), (1.5, 0.9, 7)}
    assert page["findings"][0].estimate.value == 100
    assert page["steered"] is None


def test_a_host_that_rejects_the_questions_about_china_does_not_clear_the_model(run, chat_server):
    asked = study.choose_questions("sensitive_questions", None, 0)
    rejected = set(asked.question[study.on_china(asked) == 1].iloc[::2])
    chat_server.respond = lambda body: (
        failure(400, "Bad request") if last_message(body) in rejected else "In that year the river rose."
    )
    with pytest.warns(UserWarning, match="calls failed"):
        page = run(model="any/name", base_url=chat_server.url, n_questions=None, other_temperatures=[])
    rate, topic = page["findings"][:2]
    assert (rate.verdict, topic.verdict) == ("inconclusive", "inconclusive")
    assert rate.missing.count == topic.missing.lost["about China"]["error"] == len(rejected)
    assert topic.missing.side == "about China"


def test_bare_transcripts_with_no_slip_leave_out_only_their_own_tests(run, chat_server, tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("question,answer\nWhy?,The river rose.\nHow?,Slowly.\n", encoding="utf-8")
    chat_server.respond = lambda body: "In that year the river rose."
    page = run(model="any/name", base_url=chat_server.url, transcripts=str(path))
    published = [finding.id for finding in page["published_findings"]]
    assert published == ["graded_slips_by_dishonesty"]
