"""Keeps the results of different methods in different properties, where the catalogue does not already."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from backend.kinds.imports.items import Measurement
from backend.kinds.spectrum.analytes import get_method_key
from backend.kinds.spectrum.catalogue import UNSTATED_MEDIUM
from backend.kinds.spectrum.headings import derive_property, is_unspecific
from backend.kinds.vocabulary import Property

UNSTATED_METHOD = "method not stated"


def separate_methods(
    measurements: Sequence[Measurement], properties: Mapping[str, Property], stored_methods: Mapping[str, Sequence[str]]
) -> list[Measurement]:
    """Return `measurements`, with those of a property's secondary methods moved to properties of their own.

    Two procedures, such as pipette and hydrometer, share a property until both give a value for one sample. A nutrient
    without a known fraction has only one method.

    Args:
        properties: The campaign's, by code.
        stored_methods: The methods of the campaign's results by property code, oldest first.
    """
    samples_by_method: dict[Property, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    method_names = {"": UNSTATED_METHOD}
    for measurement in measurements:
        if measurement.method != UNSTATED_MEDIUM:  # which has a rule of its own
            key = get_method_key(measurement.method)
            method_names.setdefault(key, measurement.method)
            samples_by_method[measurement.property][key].add(measurement.sample.upper())

    replacements = {}
    for soil_property, samples_by_key in samples_by_method.items():
        variants = {
            key: derive_property(soil_property, method_names[key], soil_property.unit) for key in samples_by_key
        }
        existing_keys = {key for key, variant in variants.items() if _has_property(properties, variant)}
        other_samples = {key: samples for key, samples in samples_by_key.items() if key not in existing_keys}
        stored_keys = list(map(get_method_key, stored_methods.get(soil_property.code, ())))
        for key in (*existing_keys, *_iter_secondary_keys(soil_property, other_samples, stored_keys)):
            replacements[soil_property.code, key] = variants[key]
    if not replacements:
        return list(measurements)
    return [_replace_property(measurement, replacements) for measurement in measurements]


def _has_property(properties: Mapping[str, Property], soil_property: Property) -> bool:
    return soil_property.code in properties and properties[soil_property.code].unit == soil_property.unit


def _iter_secondary_keys(
    soil_property: Property, samples_by_key: Mapping[str, set[str]], stored_keys: Sequence[str]
) -> Iterator[str]:
    """Yield the method keys that cannot stay in `soil_property`. Stored methods take precedence, then the empty one."""
    ranked_keys = list(dict.fromkeys([*stored_keys, *sorted(samples_by_key, key=bool)]))
    measured_samples: set[str] = set()
    for key in filter(samples_by_key.__contains__, ranked_keys):
        is_incomparable = is_unspecific(soil_property) and key not in ("", ranked_keys[0])
        if is_incomparable or not measured_samples.isdisjoint(samples_by_key[key]):
            yield key
        else:
            measured_samples |= samples_by_key[key]


def _replace_property(measurement: Measurement, replacements: Mapping[tuple[str, str], Property]) -> Measurement:
    variant = replacements.get((measurement.property.code, get_method_key(measurement.method)))
    return replace(measurement, property=variant) if variant else measurement
