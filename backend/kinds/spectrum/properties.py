"""A campaign's soil properties, and their relation to the standard ones."""

from django.core.exceptions import ValidationError

from backend.kinds.spectrum.catalogue import STANDARD_PROPERTIES
from backend.kinds.spectrum.headings import find_standard_code, parse_heading
from backend.kinds.spectrum.units import convert_to_property_unit
from backend.kinds.vocabulary import Property, Vocabulary
from ml.spectra.limits import TEXTURE_PROPERTIES


def express_as_standard(soil_property: Property, value: float) -> tuple[str, float] | None:
    """Return the code of the standard property that a campaign's `soil_property` is, and `value` in its unit."""
    standard_property = STANDARD_PROPERTIES.get(find_standard_code(soil_property))
    if standard_property is None:
        return None
    standard_value = convert_to_property_unit(value, soil_property.unit, standard_property)
    return None if standard_value is None else (standard_property.code, standard_value)


class PropertyVocabulary(Vocabulary):
    def parse_term(self, name: str) -> dict[str, str]:
        """Return the code, name and unit for a name such as "pH" or "Olsen P (mg/kg)"."""
        heading = parse_heading(name, {})
        if not heading:
            return {}
        soil_property = heading.property
        unit = heading.unit if heading.unit and soil_property.code not in TEXTURE_PROPERTIES else soil_property.unit
        return {"code": soil_property.code, "name": soil_property.name, "unit": unit}

    def validate_unit(self, code: str, unit: str) -> None:
        if code in TEXTURE_PROPERTIES and unit != "%":
            raise ValidationError({"unit": f'Clay, silt and sand are kept in %, got "{unit}".'})

    def get_property(self, code: str, name: str, unit: str) -> Property:
        return Property(code, name, unit)
