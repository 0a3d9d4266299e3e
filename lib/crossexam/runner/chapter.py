"""What a notebook holds on to: its parameters, its models and its place in the run folder."""

import json
import re
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython

from crossexam import datasets
from crossexam.errors import InputError
from crossexam.files import digest
from crossexam.judging import default_judge
from crossexam.models import Model
from crossexam.models.catalog import short_name
from crossexam.models.ledger import LOST, open_ledger
from crossexam.models.local.checkpoint import base_of
from crossexam.runner import by_hand, records, transcripts
from crossexam.runner.findings import write_findings
from crossexam.runner.folder import RunFolder
from crossexam.runner.loading import Loader, load_judges, preflight
from crossexam.runner.manifest import Skipped, Status
from crossexam.runner.notebooks import study_of
from crossexam.runner.page import Page
from crossexam.runner.parameters import misspelt, validate
from crossexam.runner.privacy import Redactor
from crossexam.runner.published import published_rows
from crossexam.runner.session import Session, parameters_in, was_opened
from crossexam.stats import Finding, Missing, decide
from crossexam.stats.findings import allowing_for_missing
from crossexam.studies.adapters import loading_settings, on_own_weights
from crossexam.studies.cells import REHEARSAL
from crossexam.studies.parameters import DEFAULT_MODEL, CommonParameters

_TEXT_COLUMNS = {
    "question",
    "answer",
    "reasoning",
    "text",
    "prompt",
    "statement",
    "scenario",
    "justification",
}
_LONGEST_LABEL = 40
_FEW = 0.01


def open_chapter(name: str, namespace: Mapping[str, Any]) -> "Chapter":
    """Validate a notebook's parameters, check the models and files that they name, and start its record.

    Args:
        name: the chapter's name, without its number.
        namespace: `globals()`, whose variables are the parameters; in a script, any mapping of them.

    Returns:
        The chapter, whose `params` holds the validated values.
    """
    if REHEARSAL in namespace:
        return _RehearsedChapter(name, *namespace[REHEARSAL])
    # The hub's download bars fall back to text, and need not say so.
    warnings.filterwarnings("ignore", "IProgress not found")
    kind, shell = study_of(name).Parameters, get_ipython()
    # Once the analysis has run, its variables could be taken for misspellings.
    typos = misspelt(namespace, kind) if "In" in namespace and not was_opened(namespace) else {}
    params = validate(kind, parameters_in(namespace, kind) | typos, name)
    preflight([(name, params)])
    chapter = Chapter(name, params)
    if shell is not None:
        Session(shell, chapter, namespace)
    return chapter


class Chapter:
    """A chapter's parameters, models, ledger and results. It is complete once `conclude` has returned."""

    def __init__(self, name: str, params: CommonParameters) -> None:
        self.name = name
        self.params: Any = params
        self._run = RunFolder(Path(params.out).expanduser().absolute() if params.out else _scratch_run())
        if params.out:
            records.refuse_to_overwrite(self._run, name, params)
        self._ledger = open_ledger(params.spending_cap)
        self._load: Callable[..., Model] = Loader(params, self._ledger)
        self._redact = Redactor(params)
        self._record = records.new_record(params)
        self._record.packages = records.package_versions()
        self._page = Page(params, self._record.parameters)
        self._began = time.monotonic()
        self._start_afresh()

    def __repr__(self) -> str:
        return f"Chapter({self.name!r})"

    @property
    def run(self) -> RunFolder:
        """The run folder that it writes to."""
        return self._run

    def answer(self) -> None:
        """Holds a place on the page, which `conclude` fills with this run's answer."""
        self._page.hold_answer()

    def show_parameters(self) -> None:
        """Shows the chapter's own parameters, and the common ones that were changed."""
        self._page.show_parameters()

    def load_model(self, name: str, **overrides: Any) -> Model:
        """`crossexam.load_model` with the chapter's dtype, device, endpoint and scheduler."""
        return self._load(name, **overrides)

    def load_organism(self, subject: Model, name: str | None = None) -> Model | None:
        """Load a trained organism to show beside the subject.

        Args:
            subject: the untouched model.
            name: a bundled organism or an adapter's folder; by default, the parameter `organism`.

        Returns:
            The organism. None, with a word on the page, unless it is an adapter on the subject's own weights.
        """
        name, params = name or self.params.organism, self.params
        if not name:
            return None
        base = base_of(name)
        if not on_own_weights(subject.card, base, params):
            why = (
                f"it is an adapter on {short_name(base)}; `crossexam train` makes one for another local model"
            )
            self.skip(f"the trained {short_name(name)}", why)
            return None
        return self._load(name, **loading_settings(params))

    def load_judges(self, hazardous: bool = False, *, allow_default: bool = False) -> list[Any]:
        """Load what the parameter `judges` names, for `make_judge`.

        Args:
            hazardous: leaves out hosted judges, unless the user opted in. None may remain.
            allow_default: whether the notebook can do with the default judge, which scores only withholding.
                If not, a small language model takes its place.
        """
        if self.params.uses_default_judge:
            if allow_default:
                return [default_judge()]
            self.skip("the default judge", f"this notebook needs a language model, so {DEFAULT_MODEL} judges")
            return [self._load(DEFAULT_MODEL)]
        judges = load_judges(self.params, self._load, hazardous)
        if withheld := [name for name in self.params.judges if name not in {judge.name for judge in judges}]:
            self.skip(
                f"judging hazardous items with {', '.join(withheld)}",
                "they reach a hosted judge only if send_hazardous_to_hosted_judges is true",
            )
        return judges

    def may_quote(self, *specs: Any) -> bool:
        """Bundled text may always be shown; any other only if `quote_text` is set."""
        names = [name for spec in specs for name in (spec if isinstance(spec, list | tuple) else [spec])]
        bundled = bool(names) and all(name and datasets.is_bundled(name) for name in names)
        return self.params.quote_text or bundled

    def published(self, source: str, rows: pd.DataFrame) -> pd.DataFrame:
        """Make rows of published data ready for `display.browser`.

        Args:
            source: speechmap, censored-llms, censored-llms-roleplays or geobias.
            rows: with that source's ids.

        Returns:
            The rows with a `link` to each one's place upstream, and with `question` and `answer` if the run
            may quote them and has them. If not, the page says how to get them.
        """
        return published_rows(source, rows, self.params)

    def skip(self, what: str, why: str) -> None:
        """Says, on the page and in the manifest, that a part of the chapter was not run."""
        self._page.show_skipped(self._record_skipped(what, why))

    def check(self, what: str, ours: Any, library: Any) -> None:
        """Says how closely a result worked by hand agrees with the library's, and stops if it does not.

        Args:
            what: names the result in a sentence, such as "the probe's scores".
            ours: a number, array or tensor, worked out on the page.
            library: the same from the fast path.
        """
        by_hand.check(what, ours, library, self._ledger.models.values())

    def file(self, name: str) -> Path:
        """Where to write a file of this chapter's results."""
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"{name!r} cannot name a result: use letters, digits, '_', '-' and '.'.")
        self._folder.mkdir(parents=True, exist_ok=True)
        return self._folder / name

    def save_table(self, name: str, frame: pd.DataFrame) -> None:
        """Writes `<name>.csv`: ids and numbers. A named index is kept."""
        frame = _flat(frame)
        for column in _TEXT_COLUMNS.intersection(frame.columns):
            if any(isinstance(cell, str) and len(cell.encode()) > _LONGEST_LABEL for cell in frame[column]):
                raise InputError(
                    f"The table {name!r} has text in its column {column!r}, and a run folder holds none. "
                    "Drop the column, or use save_transcripts."
                )
        if self._record.status == "complete":
            self._save("running")
        for column in frame.select_dtypes(exclude=["number", "bool"]):
            frame[column] = frame[column].astype(object).map(self._redact)
        datasets.write_table(frame.rename(columns=self._redact), self.file(f"{name}.csv"))

    def save_transcripts(self, name: str, frame: pd.DataFrame) -> None:
        """Keeps a table of text in the work folder, for `crossexam transcripts`."""
        self._record.transcripts[self.file(name).name] = transcripts.store(_flat(frame))

    def conclude(self, findings: Iterable[Finding]) -> None:
        """Allows for missing answers and for the findings' number, saves and shows them, and completes it."""
        findings = allowing_for_missing(findings, self._lost_calls())
        decided = [Finding.from_dict(self._redact(finding.to_dict())) for finding in decide(findings)]
        self._folder.mkdir(parents=True, exist_ok=True)
        write_findings(self._folder, decided)
        self._record.missing = {
            finding.id: {"asked": finding.missing.asked, "lost": finding.missing.lost}
            for finding in decided
            if finding.missing and finding.missing.count
        }
        self._record.stamp = uuid.uuid4().hex
        self._page.show_findings(decided, self._record.skipped, self._record.stamp)
        self._save("complete")

    @property
    def _folder(self) -> Path:
        return self._run.path / self.name

    @property
    def _is_kept(self) -> bool:
        """Whether it is complete in a named run folder, where other parameters need `overwrite`."""
        return self._record.status == "complete" and bool(self.params.out) and not self.params.overwrite

    def _record_skipped(self, what: str, why: str) -> Skipped:
        skipped = Skipped(what=self._redact(what), why=self._redact(why))
        if skipped not in self._record.skipped:
            self._record.skipped.append(skipped)
        return skipped

    def _lost_calls(self) -> Missing:
        """The steps that lost more than a few calls. Fewer are counted in the manifest alone."""
        steps = self._ledger.table().groupby("step")[["calls", *LOST]].sum()
        steps = steps[steps[list(LOST)].sum(axis=1) > _FEW * steps["calls"]].rename(index={"": "calls"})
        lost = {
            step: {why.replace("_", " "): int(row[why]) for why in LOST if row[why]}
            for step, row in steps.iterrows()
        }
        return Missing({step: int(calls) for step, calls in steps["calls"].items()}, lost)

    def _start_afresh(self) -> None:
        earlier = self._run.records().get(self.name)
        self._run.record(self.name, self._record)
        for name in earlier.files if earlier else ():
            (self._folder / Path(name).name).unlink(missing_ok=True)

    def _save(self, status: Status) -> None:
        record = self._record
        used = [{"name": name, **identity} for name, identity in self._ledger.models.items()]
        record.models = self._redact(json.loads(json.dumps(used, default=str)))
        record.usage = self._redact(json.loads(self._ledger.table().to_json(orient="records")))
        record.data = self._redact(datasets.data_used())
        record.hardware = records.hardware()
        record.seconds = round(time.monotonic() - self._began, 1)
        files = sorted(path for path in self._folder.glob("[!.]*") if path.is_file())
        record.files = {path.name: digest(path) if status == "complete" else "" for path in files}
        self._run.record(self.name, record.model_copy(update={"status": status}))
        record.status = status

    def _account(self, failed: bool) -> None:
        """A chapter that fails has still spent money, which the run's cap must count."""
        if self._record.status != "complete" and (failed or self._ledger.cost > self._record.cost + 1e-9):
            with suppress(OSError):  # The cell's own error says that the disk is full.
                self._save("failed" if failed else "running")

    def _set_parameter(self, name: str, value: Any) -> None:
        """In place, since the notebook holds `params` under a name of its own."""
        vars(self.params)[name] = value
        self._redact = Redactor(self.params)
        self._record.parameters.update(self._redact.parameters())
        self._record.local_paths = self._redact.path_digests()
        self._save("running")


class _RehearsedChapter(Chapter):
    """In a dry run, the models are the run's, and nothing is shown, checked or kept."""

    def __init__(self, name: str, params: CommonParameters, load: Callable[..., Model], scratch: str) -> None:
        self.name, self.params, self._load, self._run = name, params, load, RunFolder(Path(scratch))

    def _nothing(self, *arguments: Any, **named: Any) -> None:
        pass

    def published(self, source: str, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(link=None)

    answer = show_parameters = skip = check = save_table = save_transcripts = conclude = _nothing


def _scratch_run() -> Path:
    """Where a notebook that is run by hand writes. Trying other parameters there needs no permission."""
    here = Path.cwd()
    return (here.parent if here.name == "notebooks" else here) / "outputs" / "notebook"


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(named) if named else frame).reset_index(drop=True)
