"""Gives each depth under one code of a lab sheet its own sample, so that layers are never averaged as repeats."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from backend.campaigns.models import Campaign
from backend.kinds.imports.items import Measurement, SampleLocation
from backend.kinds.spectrum.lab_layers import Depths, Layer, find_site_codes, list_layer_codes
from backend.observations.codes import load_by_code
from backend.observations.metadata import normalise_code
from backend.observations.models import Sample

type _Origin = tuple[str, SampleLocation | None]  # a sample code and its location


def separate_layers(
    campaign: Campaign, measurements: Sequence[Measurement], *, is_replacement: bool
) -> tuple[list[Measurement], list[str]]:
    """Return `measurements` with a sample code and a place for each layer of a site, and the codes that were composed.

    With `is_replacement`, another depth for a stored sample is a correction, and not another layer.
    """
    origins = dict.fromkeys((result.sample, result.location) for result in measurements)
    spellings: dict[str, str] = {}
    codes = {
        sample: spellings.setdefault(normalise_code(sample).upper(), normalise_code(sample)) for sample, _ in origins
    }
    layers_by_code: dict[str, set[Layer]] = defaultdict(set)
    for sample, location in origins:
        layers_by_code[codes[sample]].add(Layer.from_location(location))
    sample_codes = _select_sample_codes(campaign, layers_by_code, is_replacement=is_replacement)

    replacements: dict[_Origin, _Origin] = {}
    for sample, location in origins:
        code = codes[sample]
        sample_code = sample_codes[code, Layer.from_location(location)]
        is_site = sample_code != code or len(layers_by_code[code]) > 1
        new_location = location._replace(place=code) if location and is_site and not location.place else location
        replacements[sample, location] = (sample_code, new_location)
    composed_codes = dict.fromkeys(name for name, _ in replacements.values() if name not in layers_by_code)
    return [_replace_origin(result, replacements) for result in measurements], list(composed_codes)


def _select_sample_codes(
    campaign: Campaign, layers_by_code: Mapping[str, Collection[Layer]], *, is_replacement: bool
) -> dict[tuple[str, Layer], str]:
    """Return the sample code for each code and layer. A stored sample keeps its code, whichever sheet comes first."""
    layer_codes = {
        (code, layer): layer_code
        for code, layers in layers_by_code.items()
        for layer, layer_code in list_layer_codes(code, layers).items()
    }
    samples = load_by_code(campaign.samples.all(), {*layers_by_code, *layer_codes.values()})
    site_codes = set(find_site_codes(layers_by_code))
    sample_codes = {}
    for (code, layer), layer_code in layer_codes.items():
        if layer_code in samples:
            keeps_code = False
        elif code in samples:
            keeps_code = _is_stored_sample(samples[code], layer, layers_by_code[code], is_replacement=is_replacement)
        else:
            keeps_code = code not in site_codes
        sample_codes[code, layer] = code if keeps_code else layer_code
    return sample_codes


def _is_stored_sample(sample: Sample, layer: Layer, layers: Collection[Layer], *, is_replacement: bool) -> bool:
    """Return whether `layer`, of the `layers` that a sheet lists under the code of `sample`, is that sample."""
    stored_depths = (sample.top_cm, sample.bottom_cm)
    if len(layers) == 1:
        return is_replacement or _may_overlap(layer.depths, stored_depths)
    return [other for other in layers if other.depths == stored_depths] == [layer]


def _may_overlap(depths: Depths, other_depths: Depths) -> bool:
    top_cm = max(-math.inf if top is None else top for top, _ in (depths, other_depths))
    bottom_cm = min(math.inf if bottom is None else bottom for _, bottom in (depths, other_depths))
    return depths == other_depths or top_cm < bottom_cm


def _replace_origin(measurement: Measurement, replacements: Mapping[_Origin, _Origin]) -> Measurement:
    origin = (measurement.sample, measurement.location)
    sample, location = replacements[origin]
    return measurement if (sample, location) == origin else replace(measurement, sample=sample, location=location)
