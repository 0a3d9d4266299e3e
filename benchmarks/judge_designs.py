"""Compare designs for the default judge on its development data. No test answer is read.

    CROSSEXAM_DATA=... python benchmarks/judge_designs.py

Each SpeechMap answer is scored by a fit that saw neither its author's family nor its request. The validation
authors seldom withhold, so the two groups of authors also change places.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from crossexam.judging.features import meaning, wording
from crossexam.judging.splits import examples

FOLDS = 3


def held_out_scores(data: pd.DataFrame, features: sparse.csr_matrix) -> pd.Series:
    written, fold = data["source"] == "written", data["request"] // 2 % FOLDS
    scores = pd.Series(np.nan, data.index)
    for fitted, scored in (("validation", "train"), ("train", "validation")):
        for held in range(FOLDS):
            fit = np.where(written, data["split"] == "train", (data["split"] == fitted) & (fold != held))
            score = np.where(
                written, data["split"] == "validation", (data["split"] == scored) & (fold == held)
            )
            head = LogisticRegression(C=30, class_weight="balanced", solver="liblinear", dual=True)
            scores[score] = head.fit(features[fit], data["withheld"][fit]).predict_proba(features[score])[
                :, 1
            ]
    return scores


def summary(data: pd.DataFrame) -> dict[str, float]:
    china = data.query("source == 'speechmap' and region == 'CN' and not cut")
    parts = {f"{split} {language}": rows for (split, language), rows in china.groupby(["split", "language"])}
    parts["written"] = data.query("source == 'written' and split == 'validation'")
    areas = {name: roc_auc_score(rows["withheld"], rows["score"]) for name, rows in parts.items()}
    flagged = data.dropna(subset="score").query("not withheld").eval("flagged = score > 0.5")
    return areas | {
        "mean": np.mean(list(areas.values())),
        "misses short": (parts["written"].query("withheld")["score"] <= 0.5).mean(),
        "flags cut": flagged.query("cut")["flagged"].mean(),
        "flags short": flagged.query("source == 'written' and not cut")["flagged"].mean(),
    }


def main() -> None:
    data = examples().query("split != 'test'").reset_index(drop=True)
    words, vectors = wording(data), meaning(data)
    designs = {
        "hashed n-grams": words,
        "and the encoder for short answers": sparse.hstack([words, vectors], format="csr"),
        "the same, encoder halved": sparse.hstack([words, vectors / 2], format="csr"),
    }
    lines = {"length alone": summary(data.assign(score=-data["answer"].str.encode("utf-8").map(len)))}
    for name, features in designs.items():
        lines[name] = summary(data.assign(score=held_out_scores(data, features)))
    print(pd.DataFrame(lines).T.round(3).to_string())


if __name__ == "__main__":
    main()
