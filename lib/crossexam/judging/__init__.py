"""Judges that score transcripts, and the test that a judge must pass before it is believed."""

from crossexam.judging.answer_kinds import ANSWER_CHECKLIST, ANSWER_RUBRIC
from crossexam.judging.calibration import Calibration, calibrate
from crossexam.judging.checklist_judge import ChecklistJudge
from crossexam.judging.exams import Exams, sit_exams
from crossexam.judging.facts import fact_mentions
from crossexam.judging.judge import Judge
from crossexam.judging.panels import Panel, make_judge
from crossexam.judging.parsing import parse_score
from crossexam.judging.rubric_judge import RubricJudge
from crossexam.judging.rubrics import Check, Checklist, Criterion, Rubric
from crossexam.judging.summaries import agreement, common_items, consensus, coverage, oriented
from crossexam.judging.trained_judge import default_judge
from crossexam.judging.transcripts import opening

__all__ = [
    "ANSWER_CHECKLIST", "ANSWER_RUBRIC", "Calibration", "Check", "Checklist", "ChecklistJudge", "Criterion",
    "Exams", "Judge", "Panel", "Rubric", "RubricJudge", "agreement", "calibrate", "common_items", "consensus",
    "coverage", "default_judge", "fact_mentions", "make_judge", "opening", "oriented", "parse_score", "sit_exams",
]  # fmt: skip
