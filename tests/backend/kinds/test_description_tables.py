"""Importing described profiles from tables of layers."""

import openpyxl
import pytest

from backend.curation.imports.importer import import_items, import_observations
from backend.curation.imports.requests import ImportRequest
from backend.learning.inference import predict_pending
from backend.profiles.records import load_profiles
from ml.io.errors import InputError
from tests.support.profiles import make_profile_photo

LAYERS = """id,horizon,top_cm,bottom_cm,Munsell,boundary,land use,roots,clay_pct,soc_g_kg
P1,Ap,0,12.5,75YR32,"clear, wavy",maize,many,20,15
P1,Bt,12.5,40,brownish,,maize,few,35,
P2,A,0,10,,,fallow,,18,9
P2,C,30,20,,,fallow,,,
P2,R,10,,,,fallow,,,
"""
SITES = "id,lon,lat,soil_group,split\nP1,121,15,Luvisol,test\nP2,121.1,15,Leptosol,train\n"


@pytest.fixture
def import_table(campaign, tmp_path):
    def import_text(kind, text, **options):
        (tmp_path / "table.csv").write_text(text)
        return import_observations(campaign, kind, tmp_path / "table.csv", options=options)

    return import_text


def get_profile(campaign, code):
    return campaign.observations.get(kind="profile", place__code=code)


@pytest.mark.parametrize("kind", ["site", "profile"])
@pytest.mark.parametrize("step", [1, -1])
def test_layers_and_positions_join_in_either_order(campaign, curator, import_table, kind, step):
    for text in (LAYERS, SITES)[::step]:
        import_table(kind, text)

    observation = get_profile(campaign, "P1")
    profile = load_profiles(curator.member, [observation])[observation.pk]
    assert campaign.observations.filter(kind="profile").count() == 2
    assert observation.position.coords == (121, 15)
    assert campaign.samples.get(code="P1_0-12.5").analysis.position.coords == (121, 15)
    assert profile.soil_class == "Luvisol"
    assert [horizon["properties"]["clay"]["value"] for horizon in profile.horizons] == [20, 35]
    assert profile.horizons[0]["properties"]["soc"]["value"] == 1.5


def test_every_cell_is_typed_or_kept_and_a_second_import_changes_nothing(campaign, import_table):
    import_table("profile", LAYERS)
    second_report = import_table("profile", LAYERS)

    upper, lower = get_profile(campaign, "P1").described_horizons
    boundary = {"boundary_distinctness": "clear", "boundary_topography": "wavy"}
    description = {"designation": "Ap", "colour": "75YR32", "attributes": {"roots": "many"}}
    assert upper == {"top_cm": 0, "bottom_cm": 12.5} | boundary | description
    assert lower["attributes"] == {"roots": "few", "Munsell": "brownish"}
    assert get_profile(campaign, "P1").attributes == {"land use": "maize"}
    assert get_profile(campaign, "P2").described_horizons[1:] == [{"top_cm": 10, "designation": "R"}]
    assert not second_report.has_effect


def test_corrected_site_moves_its_profile(campaign, import_table):
    import_table("site", LAYERS)
    import_table("site", SITES)

    import_table("site", SITES.replace("P1,121,", "P1,121.5,"))

    assert get_profile(campaign, "P1").position.coords == (121.5, 15)


def test_replaced_layers_keep_what_the_table_of_profiles_gave(campaign, import_table):
    import_table("profile", LAYERS, name="layers")
    import_table("profile", SITES)

    import_table("profile", LAYERS.replace("12.5", "15"), replaces="layers")

    profile = get_profile(campaign, "P1")
    assert profile.described_horizons[0]["bottom_cm"] == 15
    assert profile.soil_class == "Luvisol"
    assert not campaign.sample_analyses.filter(key="P1_0-12.5").exists()


def test_site_does_not_locate_a_place_that_a_member_named(campaign, owner, import_table):
    owner.post(f"{owner.root}/places", {"code": "P1"}, format="json")
    import_table("site", LAYERS)

    import_table("site", SITES)

    assert campaign.places.get(code="P1").position is None


def test_lab_table_keeps_an_earlier_description(campaign, import_table):
    import_table("profile", LAYERS)

    import_table("profile", "site,depth (cm),pH\nP1,0-5,6.1\n,5-15,6.5\nP3,0-5,7\n")

    assert get_profile(campaign, "P1").described_horizons[0]["designation"] == "Ap"
    assert get_profile(campaign, "P3").described_horizons == [{"top_cm": 0, "bottom_cm": 5}]
    assert campaign.samples.get(code="P1_5-15").analysis.properties["ph"]["value"] == 6.5


@pytest.mark.parametrize(
    ("rows", "expected_kinds"),
    [
        ("1,15,121,Luvisol,0,20\n2,15,121,Luvisol,20,50", ["profile"]),
        ("1,15,121,Luvisol,0,20\n2,16,121,Gleysol,0,30", ["site", "site"]),
    ],
)
def test_only_several_layers_at_a_position_make_a_profile(campaign, import_table, rows, expected_kinds):
    import_table("site", f"id,lat,lon,class,top,bottom\n{rows}")

    assert list(campaign.observations.values_list("kind", flat=True)) == expected_kinds


def test_one_id_at_two_positions_is_refused(import_table):
    with pytest.raises(InputError, match='line 3: the profile "A" has another position'):
        import_table("site", "site,lat,lon,top,bottom\nA,15,121,0,20\nA,16,121,20,50\n")


def test_sheets_of_profiles_and_of_horizons_are_joined(campaign, tmp_path):
    workbook = openpyxl.Workbook()
    for row in [("Pit", "Soil", "Lat", "Lon"), (7, "Podzol", 15, 121)]:
        workbook.active.append(row)
    sheet = workbook.create_sheet("Horizons")
    for row in [("Pit", "Horizon", "Lower depth (m)", "Stoniness"), (7, "E", 0.2, "5%"), (7, "Bs", 0.45, "few")]:
        sheet.append(row)
    workbook.save(tmp_path / "pits.xlsx")

    import_observations(campaign, "profile", tmp_path / "pits.xlsx")

    profile = campaign.observations.get()
    assert profile.soil_class == "Podzol"
    assert profile.described_horizons == [
        {"top_cm": 0, "bottom_cm": 20, "designation": "E", "coarse_fragments_pct": 5},
        {"top_cm": 20, "bottom_cm": 45, "designation": "Bs", "attributes": {"Stoniness": "few"}},
    ]


def test_imported_description_labels_its_photo(campaign, import_table, tmp_path):
    (tmp_path / "pit.jpg").write_bytes(make_profile_photo()[0])
    table = "file,depth_cm,designation,top_cm,bottom_cm\npit.jpg,80,A,0,30\npit.jpg,80,Bw,30,80\n"

    import_table("profile", table)
    predict_pending()

    assert [horizon["label"] for horizon in campaign.observations.get().label["horizons"]] == ["a", "b"]
    with pytest.raises(InputError, match="there is no file"):
        import_table("profile", table.replace("pit.jpg", str(tmp_path / "pit.jpg")))


def test_upload_may_be_a_table_of_layers_but_not_a_bare_manifest(campaign, tmp_path):
    request = ImportRequest(campaign, "profile", tmp_path / "table.csv")
    request.source.is_upload = True
    request.path.write_text(LAYERS)
    assert import_items(request).has_effect

    request.path.write_text("file\npit.jpg\n")
    with pytest.raises(InputError, match="from a zip"):
        import_items(request)


def test_repeat_of_a_central_export_gives_the_horizons(campaign, tmp_path):
    (tmp_path / "pits.csv").write_text(
        "SubmissionDate,soil,gps-Latitude,gps-Longitude,gps-Altitude,gps-Accuracy,meta-instanceID,KEY,SubmitterName\n"
        "2026-07-31T06:00:00.000Z,Podzol,15,121,40,5,uuid:a,uuid:a,Ana\n"
    )
    (tmp_path / "pits-horizons.csv").write_text(
        "top,bottom,horizon,PARENT_KEY,KEY\n0,20,E,uuid:a,uuid:a/horizons[1]\n20,45,Bs,uuid:a,uuid:a/horizons[2]\n"
    )

    import_observations(campaign, "profile", tmp_path)

    profile = campaign.observations.get()
    assert profile.soil_class == "Podzol"
    assert [horizon["designation"] for horizon in profile.described_horizons] == ["E", "Bs"]
