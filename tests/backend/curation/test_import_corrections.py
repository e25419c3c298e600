"""Importing a corrected source."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.curation.imports.corrections import REPLACEMENT_REASON
from backend.curation.imports.identities import EarlierImports
from backend.curation.imports.importer import import_observations
from backend.kinds.imports.matching import ImportRecord
from backend.kinds.site.matching import match_sites
from backend.observations.services import amend_observation
from tests.support import areas, photos
from tests.support.profiles import make_profile_photo

SOILS = ("Gleysol", "Luvisol", "Arenosol")
SITES = """id,x,y,soil,clay
A1,300100,1699900,Gleysol,31
A2,300950,1699120,Luvisol,18
A3,301700,1698300,Gleysol,25
"""


@pytest.fixture
def import_table(campaign, tmp_path):
    def write_and_import(kind, text, **options):
        (tmp_path / "table.csv").write_text(text)
        return import_observations(campaign, kind, tmp_path / "table.csv", options={"crs": areas.CRS, **options})

    return write_and_import


def make_site(longitude, latitude, soil, identifier=None, day=None):
    metadata = {"longitude": longitude, "latitude": latitude, "observed_at": day}
    return ImportRecord("", str, metadata, {"id": identifier} if identifier else {}, soil)


def make_survey(seed, site_count, *, has_identifiers):
    """Return sites whose positions depend on `seed`. Identifiers and soils are the same for every seed."""
    positions = np.random.default_rng(seed).uniform((121, 15), (121.1, 15.1), (site_count, 2)).round(7)
    return [
        make_site(*position, SOILS[index % 3], str(index + 1) if has_identifiers else None)
        for index, position in enumerate(positions)
    ]


def test_corrected_site_is_amended_and_can_be_reverted(campaign, import_table):
    import_table("site", SITES)
    site = campaign.observations.get(attributes__id="A2")
    original_position = site.position
    corrected = SITES.replace("300950,1699120,Luvisol,18", "305000,1690000,Gleysol,").replace(",25", ",52")

    report = import_table("site", corrected)
    repeated_report = import_table("site", corrected)

    site.refresh_from_db()
    assert report.new_count == 0
    assert report.existing_count == 3
    assert report.corrected_count == 2
    assert repeated_report.new_count == 0
    assert repeated_report.corrected_count == 0
    assert site.position.y < original_position.y - 0.05
    assert site.current_class == "gleysol"
    assert site.attributes == {"id": "A2"}
    assert site.amendments.get().changes["previous_attributes"] == {"clay": "18"}
    assert campaign.observations.get(attributes__id="A3").attributes["clay"] == "52"

    import_table("site", SITES.replace("Luvisol", ""))

    site.refresh_from_db()
    assert site.position == original_position
    assert site.label is None
    assert campaign.observations.count() == 3


@pytest.mark.parametrize("soil", ["Gleysol", ""])
def test_corrected_label_is_reported(campaign, import_table, soil):
    import_table("site", SITES)
    site = campaign.observations.get(attributes__id="A2")

    report = import_table("site", SITES.replace("Luvisol", soil))
    repeated_report = import_table("site", SITES.replace("Luvisol", soil))

    assert report.warnings == [f"table.csv, line 3: corrected label of {site}."]
    assert report.corrected_count == 1
    assert repeated_report.corrected_count == 0


def test_row_at_a_corrected_sites_former_position_is_a_new_site(campaign, import_table):
    import_table("site", SITES)

    import_table("site", SITES.replace("300950", "309500"))
    report = import_table("site", SITES.replace("300950", "309500") + "A4,300950,1699120,Luvisol,40")

    assert report.new_count == 1
    assert report.corrected_count == 0
    assert campaign.observations.count() == 4


def test_site_duplicated_by_release_290d3ee_is_excluded(campaign, import_table, monkeypatch):
    corrected = SITES.replace("300950", "309500")
    with monkeypatch.context() as old_release:  # it identified a site by position and date only
        old_release.setattr(EarlierImports, "resolve_uuids", lambda self, derived_uuids: derived_uuids)
        import_table("site", SITES)
        import_table("site", corrected)

    import_table("site", corrected)

    exclusions = campaign.observations.order_by("id").values_list("excluded", flat=True)
    assert list(exclusions) == ["", REPLACEMENT_REASON, "", ""]


def test_unchanged_row_keeps_a_curators_amendment(campaign, import_table, curator):
    import_table("site", SITES)
    site = campaign.observations.earliest("id")
    amend_observation(site, curator.user, {"latitude": 10, "longitude": 120})

    import_table("site", SITES.replace(",31", ",32"))

    site.refresh_from_db()
    assert site.position.coords == (120, 10)


@given(st.integers(3, 30), st.data(), st.booleans(), st.sampled_from(["longitude", "date"]))
def test_corrected_row_matches_its_site_among_other_surveys(site_count, data, has_identifiers, corrected_field):
    before, survey, after = (make_survey(seed, site_count, has_identifiers=has_identifiers) for seed in range(3))
    rows = list(survey)
    index = data.draw(st.integers(0, site_count - 1))
    site = survey[index]
    change = {"longitude": 122.5} if corrected_field == "longitude" else {"observed_at": "2026-03-01T00:00:00"}
    rows[index] = ImportRecord("", str, site.metadata | change, site.attributes, site.class_code)

    matches = match_sites(rows, [*before, *survey, *after], {})

    assert matches.stored_indices == {index: site_count + index for index in range(site_count)}
    assert matches.replaced_indices == {}


@given(st.integers(0, 20), st.integers(21, 30), st.booleans())
def test_new_rows_never_match_another_survey(imported_count, site_count, has_identifiers):
    survey, other_survey = (make_survey(seed, site_count, has_identifiers=has_identifiers) for seed in range(2))

    matches = match_sites(survey, [*survey[:imported_count], *other_survey], {})

    assert matches.stored_indices == {index: index for index in range(imported_count)}
    assert matches.replaced_indices == {}


def test_table_with_swapped_axes_matches_but_a_repeated_grid_does_not():
    survey = make_survey(0, 12, has_identifiers=False)
    swapped = [make_site(site.metadata["latitude"], site.metadata["longitude"], site.class_code) for site in survey]
    grid, other_grid = (
        [make_site(west + index % 4 / 100, 15 + index // 4 / 100, "Gleysol", str(index)) for index in range(12)]
        for west in (121, 122)
    )

    assert match_sites(survey, swapped, {}).stored_indices == {index: index for index in range(12)}
    assert match_sites(other_grid, grid, {}).stored_indices == {}


def test_second_visit_makes_new_sites():
    first, second = (
        [make_site(121 + index, 15 + index, "Gleysol", f"A{index}", day) for index in range(6)]
        for day in ("2025-03-01T00:00:00", "2026-03-01T00:00:00")
    )

    assert match_sites(second, first, {}).stored_indices == {}


def test_corrected_manifest_amends_and_renamed_photo_is_matched(campaign, import_table, tmp_path):
    for seed, name in enumerate("abc"):
        (tmp_path / f"{name}.jpg").write_bytes(photos.make_leaf_jpeg(seed=seed))
    manifest = "file,class,latitude,longitude\na.jpg,iron,15,121\nb.jpg,iron,16,121\nc.jpg,zinc,17,121"
    import_table("leaf", manifest)
    (tmp_path / "c.jpg").rename(tmp_path / "d.jpg")

    report = import_table("leaf", manifest.replace("iron,16", "zinc,16.5").replace("c.jpg", "d.jpg"))

    corrected = campaign.observations.get(files__name="b.jpg")
    assert report.new_count == 0
    assert report.corrected_count == 1
    assert report.skipped == []
    assert corrected.position.y == 16.5
    assert corrected.current_class == "zinc"


def test_corrected_depths_update_profile_label_and_scale(campaign, import_table, tmp_path):
    (tmp_path / "profile.jpg").write_bytes(make_profile_photo()[0])
    table = "file,top_row,bottom_row,designation,top_cm,bottom_cm\nprofile.jpg,0,96,A,0,20\nprofile.jpg,96,384,B,20,80"
    import_table("profile", table)

    import_table("profile", table.replace(",80", ",95"))

    profile = campaign.observations.get()
    assert profile.label["horizons"][1]["bottom_cm"] == 95
    assert profile.scale["tape_marks"][1] == [1, 95]


def test_corrected_spectrum_is_replaced_and_corrected_code_is_amended(campaign, import_table):
    def format_library(levels):
        wavelengths = range(1350, 2500, 10)
        rows = [[code, *(f"{level + nm / 20_000:.4f}" for nm in wavelengths)] for code, level in levels.items()]
        return "\n".join(",".join(map(str, row)) for row in [["sample", *wavelengths], *rows])

    original = {"A": 0.1, "B": 0.2, "C": 0.3, "DD": 0.4}
    import_table("spectrum", format_library(original), quantity="reflectance")
    corrected = {"A": 0.1, "B": 0.2, "C": 0.35, "D": 0.4}

    import_table("spectrum", format_library(corrected), quantity="reflectance")

    spectra = campaign.observations.order_by("id").values_list("sample__code", "excluded")
    assert list(spectra) == [("A", ""), ("B", ""), ("C", REPLACEMENT_REASON), ("D", ""), ("C", "")]

    import_table("spectrum", format_library(original), quantity="reflectance")

    assert list(spectra.all()) == [("A", ""), ("B", ""), ("C", ""), ("DD", ""), ("C", REPLACEMENT_REASON)]
