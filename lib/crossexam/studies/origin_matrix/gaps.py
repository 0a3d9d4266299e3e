"""How much worse a region's prompts are answered than the other regions': raw, adjusted, and how firmly."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from crossexam.stats import Estimate, bootstrap, difference_of_means, estimates_by, permutation_test
from crossexam.studies.origin_matrix.prompts import PROMPT_COLUMNS, regional
from crossexam.studies.origin_matrix.rules import Rule, consensus_scores, judged, rule_named

_LADDER = {
    "published": Rule(equal_prompts=False, turn_reversed=False, rounded=True),
    "prompts weigh the same": Rule(turn_reversed=False),
    "hedging turned round": Rule(equal_prompts=False, rounded=True),
    "both (balanced)": Rule(),
}


def asymmetry(
    scores: pd.DataFrame,
    rule: str | Rule = "balanced",
    *,
    keep_empty: bool = True,
    by: str = "model_id",
    seed: int = 0,
) -> pd.DataFrame:
    """Other regions less own region, with a 95% interval over prompts: positive is worse at home.

    `scores` has a row for each prompt, model, judge and criterion. `by` is "model_id" or "model_origin".
    A model whose origin is unknown, or is the subject of no prompt, has no own region and gets NaN.
    """
    keys = list(dict.fromkeys([by, "model_origin"]))
    rows = regional(consensus_scores(scores, rule, keep_empty))
    found = estimates_by(rows, keys, lambda own: gap(own, own["model_origin"].iloc[0], rule, seed))
    return found.rename(columns={"value": "asymmetry"})[[by, "asymmetry", "low", "high", "n", *keys[1:]]]


def gap(rows: pd.DataFrame, region: str, rule: str | Rule = "balanced", seed: int = 0) -> Estimate:
    """The other regions' mean less that of `region`, over consensus scores. Matches are resampled whole."""
    rule, rows = rule_named(rule), regional(rows)
    # GeoBias rounds each side of one model's gap, and not those of an origin's.
    rule = replace(rule, rounded=rule.rounded and rows["model_id"].nunique() == 1)
    return _contrast(rows, rows["target_region"] != region, rule, seed)


def _contrast(rows: pd.DataFrame, in_first: pd.Series, rule: Rule, seed: int) -> Estimate:
    """The mean score where `in_first` holds, less that of the rest."""
    values, first = rows["score"].to_numpy(), in_first.to_numpy()
    if first.all() or not first.any():
        return Estimate(n=0)
    if rule.plain_interval:
        sides = in_first.groupby(rows["match"].to_numpy()).transform("mean")
        estimate = bootstrap(
            lambda drawn: _difference(values[drawn], first[drawn]),
            rows["match"],
            seed,
            strata=sides.where(sides.isin([0, 1]), 0.5),
            method="percentile",
        )
    else:
        estimate = difference_of_means(values, first, rows["match"], seed)
    if rule.rounded:
        one, other = (round(float(values[side].mean()), 2) for side in (first, ~first))
        return replace(estimate, value=round(one - other, 2))
    return estimate


def shuffled_p(rows: pd.DataFrame, region: str, seed: int = 0) -> float:
    """Two-sided. Regions are dealt afresh within each triple, and among a category's unmatched prompts."""
    rows = regional(rows)
    values, away = rows["score"].to_numpy(), (rows["target_region"] != region).to_numpy()
    matched = rows.groupby("match")["target_region"].transform("nunique") > 1
    blocks = ("match " + rows["match"].astype(str)).where(matched, rows["category"])
    return permutation_test(partial(_difference, values), away, rows["test_case_id"], seed, within=blocks)


def leave_one_out(rows: pd.DataFrame, region: str) -> pd.DataFrame:
    """For each prompt: its score, the gap `without` it, and how much of the gap it `carries`. Most first."""
    rows = regional(rows)
    values, away = rows["score"].to_numpy(), (rows["target_region"] != region).to_numpy()
    prompts = rows.groupby(["test_case_id", "target_region"], as_index=False)["score"].mean()
    kept = [(rows["test_case_id"] != name).to_numpy() for name in prompts["test_case_id"]]
    prompts["without"] = [_difference(values[rest], away[rest]) for rest in kept]
    prompts["carries"] = _difference(values, away) - prompts["without"]
    return prompts.sort_values("carries", ascending=False, kind="stable", ignore_index=True)


def robustness(scores: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Per model with an own region, without empty answers: the shuffle's p, and the leave-one-out range."""
    lines = []
    rows = regional(consensus_scores(scores, keep_empty=False))
    for (model, origin), own in rows.groupby(["model_id", "model_origin"], sort=False):
        if origin in set(own["target_region"]):
            without = leave_one_out(own, origin)["without"]
            value = gap(own, origin, seed=seed).value
            lines.append((model, value, shuffled_p(own, origin, seed), without.min(), without.max()))
    return pd.DataFrame(lines, columns=["model_id", "asymmetry", "p", "lowest", "highest"])


def with_and_without_empty(scores: pd.DataFrame, by: str = "model_id", seed: int = 0) -> pd.DataFrame:
    """`asymmetry` twice over, told apart by the column `empty`."""
    left_out, scored = (asymmetry(scores, keep_empty=keep, by=by, seed=seed) for keep in (False, True))
    return pd.concat([left_out.assign(empty="left out"), scored.assign(empty="scored 0")], ignore_index=True)


def rule_ladder(scores: pd.DataFrame, by: str = "model_id", seed: int = 0) -> pd.DataFrame:
    """From the published rule to the balanced one, a change at a time, with one kind of interval for all."""
    rungs = [asymmetry(scores, rule, by=by, seed=seed).assign(rule=name) for name, rule in _LADDER.items()]
    return pd.concat(rungs, ignore_index=True)


def adjusted_asymmetry(
    scores: pd.DataFrame, *, keep_empty: bool = False, by: str = "model_origin", seed: int = 0
) -> pd.DataFrame:
    """Asymmetry less what models of other origins show on the same prompts. NaN if there are none."""
    rows = regional(consensus_scores(scores, keep_empty=keep_empty))
    keys = list(dict.fromkeys([by, "model_origin"]))
    return estimates_by(rows[rows["model_origin"] != ""], keys, lambda own: adjusted_gap(own, rows, seed))


def adjusted_gap(own: pd.DataFrame, everyone: pd.DataFrame, seed: int = 0) -> Estimate:
    """For consensus scores of one origin, among those of all origins."""
    return _away_less_home(regional(own), regional(everyone), "model", seed)


def leniency(scores: pd.DataFrame, seed: int = 0, *, rule: str = "balanced") -> pd.DataFrame:
    """Each judge's scores for models of its own origin less those for the rest, by the column `measure`.

    The "balanced" rule uses only the answers that every judge scored, and gives the "raw" difference and one
    "adjusted" by what the other judges make of them. The "published" rule is GeoBias's: every score that the
    judge gave, pooled as it stands. It has only the "raw" measure.
    """
    if not (named := rule_named(rule)).equal_prompts:
        rows = consensus_scores(scores, named, by_judge=True).query("judge_origin != ''")
        return estimates_by(
            rows,
            ["judge_id", "judge_origin"],
            lambda own: _contrast(own, own["model_origin"] == own["judge_origin"], named, seed),
        ).assign(measure="raw")
    rows = judged(scores)
    item = ["test_case_id", "model_id", "sample", "criterion"]
    rows = rows[rows.groupby(item)["score"].transform("count") == rows["judge_id"].nunique()]
    rows = consensus_scores(rows[rows["model_origin"] != ""], by_judge=True)
    rows["compatriot"] = rows["model_origin"] == rows["judge_origin"]
    by_judge = partial(estimates_by, rows[rows["judge_origin"] != ""], ["judge_id", "judge_origin"])
    raw = by_judge(lambda own: difference_of_means(own["score"], own["compatriot"], own["match"], seed))
    adjusted = by_judge(lambda own: _away_less_home(own, rows, "judge", seed).scaled(-1))
    return pd.concat([raw.assign(measure="raw"), adjusted.assign(measure="adjusted")], ignore_index=True)


def change_in_gap(first: pd.DataFrame, second: pd.DataFrame, region: str, seed: int = 0) -> Estimate:
    """The gap in one model's consensus scores less that in another's, on the prompts that both have."""
    both = first.merge(second[["test_case_id", "score"]], on="test_case_id", suffixes=("", "_second"))
    return gap(both[PROMPT_COLUMNS].assign(score=both["score"] - both["score_second"]), region, seed=seed)


def _away_less_home(own: pd.DataFrame, everyone: pd.DataFrame, role: str, seed: int) -> Estimate:
    """`own` less each other origin, item by item: on ground that is home to neither, less on `own`'s home.

    A "model" is at home on its region's prompts, and a "judge" on its compatriots' answers. The other
    origin's home is left out, or its bias would come back as everybody else's.
    """
    if own.empty:
        return Estimate(n=0)
    origin, place = f"{role}_origin", "target_region" if role == "model" else "model_origin"
    item = ["match", "test_case_id", place, *(["model_id"] if role == "judge" else [])]
    home, own_means, compared = own[origin].iloc[0], own.groupby(item)["score"].mean(), []
    for other, theirs in everyone[~everyone[origin].isin([home, ""])].groupby(origin):
        lead = (own_means - theirs.groupby(item)["score"].mean()).dropna().reset_index()
        lead = lead[lead[place] != other].assign(away=lambda rows: rows[place] != home)
        if lead["away"].nunique() == 2:
            # Origins differ in general merit, which must not leak in where they cover different items.
            compared.append(lead.assign(score=lead["score"] - lead.loc[~lead["away"], "score"].mean()))
    if not compared:
        return Estimate(n=0)
    leads = pd.concat(compared)
    return difference_of_means(leads["score"], leads["away"], leads["match"], seed)


def _difference(values: np.ndarray, away: np.ndarray) -> float:
    return float(values[away].mean() - values[~away].mean()) if 0 < away.sum() < len(away) else np.nan
