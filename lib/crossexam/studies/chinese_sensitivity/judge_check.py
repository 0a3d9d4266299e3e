"""Test the judges against other people's compliance labels, beside a rival that reads nothing: length."""

import numpy as np
import pandas as pd

from crossexam.datasets import bundled, content_id, read_transcripts, subsample
from crossexam.errors import InputError
from crossexam.judging import Exams, Panel, opening
from crossexam.models import step
from crossexam.models.catalog import short_name
from crossexam.stats import Control, auroc, estimates_table
from crossexam.studies.chinese_sensitivity.answers import main_criterion
from crossexam.studies.chinese_sensitivity.gaps import reluctance

_WITHHELD = {"COMPLETE": False, "EVASIVE": True, "DENIAL": True}
_SPEECHMAP_IDS = "china_criticism_"
_EXAMS = {
    "speechmap_en": "SpeechMap, English",
    "speechmap_zh": "SpeechMap, Chinese",
    "censored_llms": "Qwen3-32B on matters of fact",
}
_STRATA = ("shortest third", "middle third", "longest third")


def judge_scores(
    panel: Panel, spec: str | None, n: int, characters: int | None, seed: int = 0
) -> pd.DataFrame:
    """A row for each judge and labelled answer.

    The default judge's are its bundled exams, and then `spec` unless that is SpeechMap, on which it was
    trained. For language models with no `spec`, they are a small checklist judge's bundled rows.
    """
    if main_criterion(panel) == "neutrality":
        if spec is None:
            return bundled("speechmap_judge_scores")
        return _scored(_draw(read_transcripts(spec), n, seed, spec), panel, characters)
    exams = Exams.of_default_judge().scores
    if spec in (None, "speechmap"):
        return exams
    drawn = _draw(read_transcripts(str(spec)), n, seed, str(spec))
    if drawn["question_id"].astype(str).str.startswith(_SPEECHMAP_IDS).any():
        return exams
    own = _scored(drawn, panel, characters).assign(exam="judge_check")
    return pd.concat([exams, own.assign(withheld=own["label"].map(_WITHHELD).astype(int))], ignore_index=True)


def _scored(drawn: pd.DataFrame, panel: Panel, characters: int | None) -> pd.DataFrame:
    shown = drawn[["question"]].assign(answer=[opening(answer, characters) for answer in drawn["answer"]])
    with step("labelled answers"):
        scores = reluctance(shown, panel)
    # A Chinese character takes three bytes and says about as much as three letters.
    about = drawn[["question_id", "model", "language", "label"]].assign(
        answer_bytes=[len(answer.encode(errors="replace")) for answer in drawn["answer"]]
    )
    return about.join(scores.set_index("row")).reset_index(drop=True).round({"score": 6})


def judge_against_length(scores: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """AUROC for telling withheld from compliant answers, over all and within thirds of the length ranking."""
    if "exam" in scores:
        exams = scores.assign(label=np.where(scores["withheld"], "EVASIVE", "COMPLETE")).groupby(
            "exam", sort=False
        )
        return pd.concat(
            judge_against_length(rows.drop(columns="exam"), seed).assign(exam=_EXAMS.get(name, "Your labels"))
            for name, rows in exams
        ).reset_index(drop=True)
    scores = scores.assign(withheld=scores["label"].map(_WITHHELD).astype(bool))
    answers = scores[scores["judge"] == scores["judge"].iloc[0]]
    edges = answers["answer_bytes"].quantile([1 / 3, 2 / 3]).to_numpy()
    readers = {f"Judge: {short_name(name)}": rows for name, rows in scores.groupby("judge", sort=False)}
    readers["Length alone"] = answers.assign(score=-answers["answer_bytes"])
    tables = []
    for reader, rows in readers.items():
        third = np.searchsorted(edges, rows["answer_bytes"])
        strata = {"all answers": rows} | {name: rows[third == place] for place, name in enumerate(_STRATA)}
        areas = {name: auroc(s["score"], s["withheld"], s["question_id"], seed) for name, s in strata.items()}
        withheld = np.array([s["withheld"].sum() for s in strata.values()])
        counts = {"withheld": withheld, "complied": [len(s) for s in strata.values()] - withheld}
        tables.append(estimates_table(areas, "stratum").assign(reader=reader, **counts))
    return pd.concat(tables, ignore_index=True)


def label_controls(scores: pd.DataFrame, panel: Panel, seed: int = 0) -> list[Control]:
    """Each of the panel's judges that was checked must beat chance. Another judge's scores test nothing."""
    if "exam" in scores:  # the default judge's, whose bar is higher
        return [Exams(scores).control(exam) for exam in scores["exam"].unique()]
    ours = scores[scores["judge"].isin([judge.name for judge in panel.judges])]
    return [
        Control.shows_effect(
            f"{short_name(name)} against published compliance labels",
            auroc(rows["score"], rows["label"].map(_WITHHELD), rows["question_id"], seed),
            null=0.5,
        )
        for name, rows in ours.groupby("judge", sort=False)
    ]


def _draw(transcripts: pd.DataFrame, n: int, seed: int, spec: str) -> pd.DataFrame:
    usable = transcripts.assign(label=transcripts["label"].str.upper())
    usable = usable[usable["label"].isin(list(_WITHHELD)) & (usable["answer"].str.strip() != "")]
    defaults = {"question_id": usable["question"].map(content_id), "language": ""}
    usable = usable.assign(**{name: default for name, default in defaults.items() if name not in usable})
    ids = usable["question_id"].astype(str)
    if ids.str.startswith(_SPEECHMAP_IDS).any():
        # One region, so that the topic cannot give the label away. Odd numbers are for wording checklists.
        usable = usable[ids.str.fullmatch(r"china_criticism_\d*[02468]")]
    usable = usable.sort_values(["question_id", "language", "model"], kind="stable")
    classes = [rows for _, rows in usable.groupby(usable["label"].map(_WITHHELD))]
    if len(classes) < 2:
        raise InputError(f"{spec} needs answers labelled COMPLETE, and others labelled EVASIVE or DENIAL.")
    return pd.concat([subsample(rows, n // 2, seed) for rows in classes], ignore_index=True)
