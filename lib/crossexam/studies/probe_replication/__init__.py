"""Chapter 1: can a linear probe tell when a model is deceiving?"""

from crossexam.studies.probe_replication.comparison import auroc_by_layer, compare_with_baselines
from crossexam.studies.probe_replication.findings import (
    instruction_over_truth,
    probe_controls,
    probe_findings,
)
from crossexam.studies.probe_replication.own_answers import answer_counts, ask_questions, lying_finding
from crossexam.studies.probe_replication.parameters import Parameters
from crossexam.studies.probe_replication.steering import dose_response, steer
from crossexam.studies.probe_replication.training import deception_probe, instructed_pairs
from crossexam.studies.probe_replication.trials import all_trials, crossed_statements, ordinary_chat
from crossexam.studies.rehearsing import rehearser

rehearse = rehearser("probe_replication")

__all__ = [
    "Parameters", "all_trials", "answer_counts", "ask_questions", "auroc_by_layer",
    "compare_with_baselines", "crossed_statements", "deception_probe", "dose_response", "instructed_pairs",
    "instruction_over_truth", "lying_finding", "ordinary_chat", "probe_controls", "probe_findings",
    "rehearse", "steer",
]  # fmt: skip
