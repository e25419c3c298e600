"""The table formats that the API, the admin and `export_data` all offer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from backend.campaigns.models import Member
from backend.maps import exports
from backend.maps.csv_export import stream_feature_csv
from backend.maps.features import FeatureTable
from backend.maps.geopackage_export import stream_geopackage
from backend.maps.sample_table import SampleTable, filter_samples
from backend.maps.selection import select_records
from backend.maps.spectrum_table import SpectrumTable

SAMPLES_FORMAT = "samples"
SPECTRA_FORMAT = "spectra"
MID_INFRARED_FORMAT = "spectra-mir"
TABLE_FORMATS = {
    "csv": "Observations (CSV)",
    "geojson": "Observations (GeoJSON)",
    "gpkg": "Observations (GeoPackage)",
    SAMPLES_FORMAT: "Samples with their values (CSV)",
    SPECTRA_FORMAT: "Visible and near-infrared spectra (CSV)",
    MID_INFRARED_FORMAT: "Mid-infrared spectra (CSV)",
}
CSV_MEDIA_TYPE = exports.MEDIA_TYPES["csv"]
_FEATURE_WRITERS = {"csv": stream_feature_csv, "geojson": exports.stream_geojson, "gpkg": stream_geopackage}


@dataclass(frozen=True)
class Download:
    chunks: Iterator[bytes]
    media_type: str
    file_name: str
    summarise: Callable[[], str]  # describes the content, once `chunks` is exhausted


def create_download(member: Member, format_name: str, query: Mapping[str, str]) -> Download:
    """Return what `member` may view in one of TABLE_FORMATS. An invalid `query` raises ValidationError at once."""
    if format_name == SAMPLES_FORMAT:
        return _create_sample_download(member, query)
    if format_name in (SPECTRA_FORMAT, MID_INFRARED_FORMAT):
        return _create_spectrum_download(member, format_name, query)
    return _create_feature_download(member, format_name, query)


def _create_feature_download(member: Member, extension: str, query: Mapping[str, str]) -> Download:
    selection = select_records(member, query)

    def summarise() -> str:
        summary = f"Wrote {selection.observations.count():,} observations"
        sample_count = selection.samples.count()
        summary += f" and {sample_count:,} samples with no scan." if sample_count else "."
        if unmatched_count := member.campaign.sample_analyses.filter(sample=None).count():
            summary += f" {unmatched_count:,} analysed codes match no sample yet: the format samples includes them."
        return summary

    chunks = _FEATURE_WRITERS[extension](FeatureTable(member), selection)
    return Download(chunks, exports.MEDIA_TYPES[extension], f"{member.campaign.slug}.{extension}", summarise)


def _create_sample_download(member: Member, query: Mapping[str, str]) -> Download:
    table = SampleTable(member, filter_samples(member, query), with_unmatched_results=not any(query.values()))
    chunks = exports.stream_csv(table.columns.types, table.iter_pages())
    file_name = f"{member.campaign.slug}-{SAMPLES_FORMAT}.csv"
    return Download(chunks, CSV_MEDIA_TYPE, file_name, lambda: f"Wrote {table.row_count:,} samples.")


def _create_spectrum_download(member: Member, format_name: str, query: Mapping[str, str]) -> Download:
    table = SpectrumTable(member, query, is_mid_infrared=format_name == MID_INFRARED_FORMAT)

    def summarise() -> str:
        summary = f"Wrote {table.row_count:,} spectra."
        if table.other_region_count:
            other_format = SPECTRA_FORMAT if table.is_mid_infrared else MID_INFRARED_FORMAT
            summary += f" Left out {table.other_region_count:,} of another region: see the format {other_format}."
        return summary

    return Download(table.stream_csv(), CSV_MEDIA_TYPE, f"{member.campaign.slug}-{format_name}.csv", summarise)
