"""A conversation in; a reply, choice probabilities or activations out."""

from crossexam.models.asking import ask
from crossexam.models.catalog import Catalog, ModelCard, catalog
from crossexam.models.conversation import Conversation
from crossexam.models.interventions import Ablate, Apply, BanTokens, Intervention, Steer, Triggered
from crossexam.models.ledger import Ledger, models_used, rehearsal, spending_cap, step, usage
from crossexam.models.loading import check_model, load_model
from crossexam.models.local.diagnosis import diagnose, memory_needed
from crossexam.models.model import Model
from crossexam.models.results import EMBEDDINGS, Reply, TokenActivations, TokenReadout

__all__ = [
    "EMBEDDINGS",
    "Ablate",
    "Apply",
    "BanTokens",
    "Catalog",
    "Conversation",
    "Intervention",
    "Ledger",
    "Model",
    "ModelCard",
    "Reply",
    "Steer",
    "TokenActivations",
    "TokenReadout",
    "Triggered",
    "ask",
    "catalog",
    "check_model",
    "diagnose",
    "load_model",
    "memory_needed",
    "models_used",
    "rehearsal",
    "spending_cap",
    "step",
    "usage",
]
