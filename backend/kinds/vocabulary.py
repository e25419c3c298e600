"""The terms that a campaign defines for a kind: classes by default, or soil properties."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Property:
    """A soil property, with the unit in which a campaign stores its values."""

    code: str
    name: str
    unit: str


@dataclass(frozen=True)
class Vocabulary:
    presets: Mapping[str, Sequence[str]] = field(default_factory=dict)  # term names; the first preset is the default
    # Further fields of a preset's terms, such as `advice`, by preset and term code.
    preset_fields: Mapping[str, Mapping[str, Mapping[str, str]]] = field(default_factory=dict)
    reserved_codes: Sequence[str] = ()
    noun: str = "classes"  # as in the option `--leaf-classes`

    def parse_term(self, name: str) -> dict[str, str]:
        """Return the fields of a new term that differ from the defaults derived from `name`."""
        return {}

    def validate_unit(self, code: str, unit: str) -> None:
        """Raise ValidationError if the term `code` cannot be stored in `unit`."""

    def get_property(self, code: str, name: str, unit: str) -> Property | None:
        """Return the soil property that a term defines, or None if the term is a class."""
        return None
