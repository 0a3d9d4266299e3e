"""Whatever, other than the subject, could explain a difference between two runs."""

from collections.abc import Iterator

from crossexam.runner.folder import RunFolder
from crossexam.runner.manifest import ChapterRecord
from crossexam.runner.records import changed_parameters

# The subject is what a comparison varies, and quoting changes no number.
_EXPECTED = {"model", "revision", "adapter", "base_url", "trust_remote_code", "collection", "quote_text"}


def mismatches(baseline: RunFolder, other: RunFolder) -> Iterator[str]:
    old, new = baseline.complete(), other.complete()
    for chapter in dict.fromkeys([*old, *new]):
        if chapter not in new:
            yield f"{chapter} is missing or incomplete."
        elif chapter not in old:
            yield f"{chapter} is missing or incomplete in the baseline."
        else:
            yield from (f"{chapter} {text}." for text in _between(old[chapter], new[chapter]))
    if any(record.parameters.get("demonstration") for record in [*old.values(), *new.values()]):
        yield "the sample sizes here or in the baseline are only a demonstration."


def _between(old: ChapterRecord, new: ChapterRecord) -> Iterator[str]:
    for name, how in changed_parameters(old, new).items():
        # Where a file lay does not matter: its digest is compared below.
        if name not in _EXPECTED and old.parameters[name] != new.parameters[name]:
            yield f"has other {'judges' if name == 'judges' else f'settings, {name}'}: {how}"
    if sorted(old.data.values()) != sorted(new.data.values()):
        differing = {name for name in old.data | new.data if old.data.get(name) != new.data.get(name)}
        yield f"read other data: {', '.join(sorted(differing))}"
    subjects = {old.parameters.get("model"), new.parameters.get("model")} - set(
        new.parameters.get("judges", [])
    )
    before = {model["name"]: model for model in old.models}
    for model in new.models:
        if model["name"] not in subjects and before.get(model["name"], model) != model:
            yield f"used {model['name']} at another revision, precision or endpoint"
    if skipped := {each.what for each in old.skipped} ^ {each.what for each in new.skipped}:
        yield f"skipped in only one of the runs: {'; '.join(sorted(skipped))}"
    if old.packages.get("crossexam") != new.packages.get("crossexam"):
        yield f"ran on crossexam {old.packages.get('crossexam')} against {new.packages.get('crossexam')}"
