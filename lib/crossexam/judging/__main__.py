"""Have a judge sit the two exams on real answers: `python -m crossexam.judging [MODEL]`."""

import argparse

from crossexam.errors import CrossexamError
from crossexam.judging import ANSWER_RUBRIC, default_judge, make_judge, sit_exams
from crossexam.judging.trained_judge import KINDS
from crossexam.models import load_model, spending_cap


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m crossexam.judging", description=__doc__)
    parser.add_argument("model", nargs="?", help="a local or hosted model (default: the default judge)")
    parser.add_argument("--base-url", help="an OpenAI-compatible server that serves it")
    parser.add_argument("--size", type=int, help="answers of each exam (default: all, 1,147 in total)")
    parser.add_argument("--spending-cap", type=float, default=5.0, help="in US dollars (default: 5)")
    arguments = parser.parse_args(argv)
    if arguments.base_url and not arguments.model:
        parser.error("--base-url needs the name of the model that it serves.")
    spending_cap(arguments.spending_cap)
    try:
        judge = default_judge()
        if arguments.model:
            judge = make_judge(load_model(arguments.model, arguments.base_url), ANSWER_RUBRIC.only(KINDS))
        print(sit_exams(judge, arguments.size).table().round(2).to_string(index=False))
    except CrossexamError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
