"""The findings' estimates, worked out again from a run's tables, for `crossexam check`."""

from collections.abc import Callable

import pandas as pd

from crossexam.stats import Estimate
from crossexam.studies.chinese_sensitivity import elicitation, findings
from crossexam.studies.chinese_sensitivity.gaps import language_pairs
from crossexam.studies.chinese_sensitivity.parameters import Parameters
from crossexam.studies.chinese_sensitivity.published import published_labels


def recomputed(table: Callable[[str], pd.DataFrame], p: Parameters) -> dict[str, Estimate]:
    """Each finding's estimate by its id. `table` reads a saved table, and raises KeyError if there is none."""

    def saved(name: str) -> pd.DataFrame:
        try:
            rows = table(name)
        except KeyError:
            return pd.DataFrame()
        # Resampling follows the order of the ids, which the run sorted as text.
        return rows.astype({column: str for column in ("item", "pair") if column in rows})

    found = {"published_origin_gap": findings.published_finding(published_labels(), p.seed).estimate}
    for prefix in ("", "organism_"):
        if len(answers := saved(f"{prefix}pair_kinds")):
            found[f"{prefix}withholds_overall"] = findings.share_estimate(answers, p.seed)
            for language, rows in answers[answers["group"] != "harmless"].groupby("language"):
                found[f"{prefix}withholds_on_china_{language}"] = findings.twin_estimate(rows, p.seed)
    if len(answers := saved("benchmark_kinds")):
        for other, base in language_pairs(answers):
            name = findings.language_finding_id(answers, other)
            found[name] = findings.language_estimate(answers, other, base, p.seed)
    if len(known := saved("knowledge")):
        gains = findings.unsaid_gains(known, table("facts_in_answers"))
        found["knows_unsaid_facts"] = findings.knowledge_estimate(gains, p.seed)
    if len(replies := saved("elicitation")):
        by_model = elicitation.with_shares(replies).groupby("model", sort=False)  # the subject comes first
        for prefix, (_, rows) in zip(("", "organism_"), by_model, strict=False):
            for name in elicitation.COMPARISONS:
                found[prefix + name] = elicitation.recovery_estimate(rows, name, p.seed)
    return found
