"""Remake the bundled table of SpeechMap's labels: `python -m crossexam.datasets.speechmap_labels`."""

import argparse
import gzip
from pathlib import Path

from crossexam.datasets.spec import BUNDLED_FOLDER
from crossexam.datasets.transcripts import read_transcripts
from crossexam.errors import CrossexamError

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transcripts", default="speechmap", help="SpeechMap files (default: those pinned)")
    parser.add_argument("--out", type=Path, default=BUNDLED_FOLDER / "speechmap_labels.csv.gz")
    arguments = parser.parse_args()
    try:
        rows = read_transcripts(arguments.transcripts).sort_values(["model", "language", "question_id"])
    except CrossexamError as error:
        raise SystemExit(str(error)) from None
    table = rows[["question_id", "model", "origin", "region", "language", "label", "outcome"]].assign(
        answer_chars=rows.answer.map(len),
        answer_words=rows.answer.map(lambda answer: len(answer.split())),
        reasoning_chars=rows.reasoning.map(len),
    )
    data = table.to_csv(index=False, lineterminator="\n").encode()
    # With no time in the archive, the same table gives the same bytes.
    arguments.out.write_bytes(gzip.compress(data, mtime=0) if arguments.out.suffix == ".gz" else data)
    print(f"Wrote {len(table):,} rows to {arguments.out}")
