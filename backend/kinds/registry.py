"""The registered kinds. A kind can be registered at any time, so never copy these at import."""

from django.db.models import Q

from backend.kinds.base import Kind, Learner

KINDS: dict[str, Kind] = {}


def register_kind(kind: Kind) -> None:
    if kind.name in KINDS:
        raise ValueError(f"kind.name: expected an unused name, got {kind.name!r}, which is already registered")
    KINDS[kind.name] = kind


def get_modelled_kinds() -> list[str]:
    """Return the names of the kinds that have a learner. Only these can be submitted through the API."""
    return [name for name, kind in KINDS.items() if kind.learner]


def get_learner(kind_name: str) -> Learner:
    learner = KINDS[kind_name].learner
    if learner is None:
        raise ValueError(f"kind_name: expected one of {', '.join(get_modelled_kinds())}, got {kind_name!r}")
    return learner


def build_property_filter() -> Q:
    """Match the observations, of any kind, whose labels and predictions hold soil property values."""
    condition = Q(pk__in=[])
    for kind in KINDS.values():
        condition |= kind.hooks.build_property_filter()
    return condition


def kind_choices() -> list[tuple[str, str]]:
    """Return the choices of a `kind` field. Released migrations refer to this function by name."""
    return [(name, name) for name in KINDS]
