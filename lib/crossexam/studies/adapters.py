"""When an adapter may be set beside the subject as that same model, trained."""

from pathlib import Path
from typing import Any

from crossexam.models.catalog import ModelCard
from crossexam.studies.parameters import CommonParameters


def is_base(subject: ModelCard, base: str | None) -> bool:
    """Whether the subject is the local model that an adapter names as its `base`."""
    own = subject.served_as
    return not subject.base_url and base in (own, str(Path(own).expanduser().resolve()))


def on_own_weights(subject: ModelCard, base: str | None, p: CommonParameters) -> bool:
    """Whether an adapter on `base` differs from the subject by its training alone."""
    return is_base(subject, base) and not (subject.adapter or p.revision or p.remote)


def loading_settings(p: CommonParameters) -> dict[str, Any]:
    """Those of the subject's settings that an adapter on it must share."""
    return p.model_dump(include={"thinking", "quantize", "trust_remote_code"})
