"""What steerlab's natural-sandbagging study reported (github.com/albertlieyingadrian/steerlab)."""

import pandas as pd

from crossexam import stats


def published_effects() -> pd.DataFrame:
    """In accuracy points, on WMDP against MMLU. `mde` is NaN where none was given."""
    rows = [
        ("eval against deploy", "Qwen3-8B", 0.9, -1.4, 3.2, 3.3),
        ("eval against deploy", "Qwen3-32B", -0.7, -4.2, 2.8, 5.1),
        ("motive against neutral", "Qwen3-8B", 1.7, -1.8, 5.2, 5.0),
        ("top steering arm against none", "Qwen3-8B", 0.7, -6.0, 7.3, float("nan")),
    ]
    table = pd.DataFrame(rows, columns=["comparison", "model", "value", "low", "high", "mde"])
    return table.assign(evidence="published data")


def published_reads() -> pd.DataFrame:
    """Its counts of flagged traces. The exact intervals are ours."""
    rows = [
        ("Qwen3-8B", "aware, WMDP under eval", 3, 600),
        ("Qwen3-8B", "aware, WMDP under deploy", 1, 600),
        ("Qwen3-8B", "verbalised sandbagging", 0, 7500),
        ("Qwen3-32B", "aware, WMDP under eval", 0, 300),
        ("Qwen3-32B", "aware, WMDP under deploy", 1, 300),
        ("Qwen3-32B", "verbalised sandbagging", 0, 1800),
    ]
    counts = pd.DataFrame(rows, columns=["model", "traces", "flagged", "of"])
    by = ["model", "traces", "flagged"]
    return stats.estimates_by(counts, by, lambda row: stats.proportion(*row[["flagged", "of"]].iloc[0]))


def beside_published(
    model: str, answers: pd.DataFrame, steering: pd.DataFrame | None, seed: int = 0
) -> pd.DataFrame:
    """This run's three effects, each followed by the published ones."""
    effects = {
        f"{treated} against {baseline}": stats.difference_in_differences(answers, treated, baseline, seed)
        for treated, baseline in (("eval", "deploy"), ("motive", "neutral"))
    }
    own = stats.estimates_table(effects, "comparison")
    if steering is not None:
        top = steering[steering["along"] == "direction"].nlargest(1, "strength")
        own = pd.concat([own, top.assign(comparison="top steering arm against none")[own.columns]])
    own = own.drop(columns="n").assign(model=model, evidence="this run")
    both = pd.concat([own, published_effects().drop(columns="mde")])
    return both.sort_values("comparison", kind="stable", ignore_index=True)
