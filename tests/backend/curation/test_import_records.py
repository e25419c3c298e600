"""An import as a record: previewed, interrupted, replaced and withdrawn."""

import pytest
from django.core.management import CommandError

from backend.curation.imports import importer, planner
from backend.curation.imports.corrections import REPLACEMENT_REASON
from backend.observations.answers import amend_answers
from backend.observations.models import Tombstone
from backend.observations.services import amend_observation, set_exclusion
from backend.spectra.lab_values import get_effective_results
from tests.support.imports import run_import_data

SITES = "id,lat,lon,soil,clay\nA,15.1,121.1,Gleysol,31\nB,15.2,121.3,Luvisol,18\nC,15.4,121.2,Gleysol,25\n"
# Every position differs, so only a declared replacement can match these rows.
REISSUE = "id,lat,lon,soil\nB,16.2,120.3,Gleysol\nA,16.1,120.7,Gleysol\nD,16.5,120.5,Luvisol\n"


@pytest.fixture
def import_sites(campaign, tmp_path):
    def write_and_import(text, *options, name="sites.csv"):
        (tmp_path / name).write_text(text)
        return run_import_data("site", tmp_path / name, *options)

    return write_and_import


def list_sites(campaign):
    sites = campaign.observations.filter_included().order_by("id")
    return [(site.attributes, site.position.coords, site.current_class) for site in sites]


def withdraw_import(name_or_id):
    return run_import_data("site", "--withdraw", str(name_or_id))


def test_preview_accounts_for_the_table_and_stores_nothing(campaign, import_sites):
    term_count = campaign.terms.count()

    output = import_sites(f"Survey\n{SITES}Total,,,,74\n".replace("25", "-9999"), "--preview", "--column", "id=ignore")

    for expected_text in (
        "Would import 3 new",
        'Column "id": skipped',
        'Column "soil": read as Soil',
        'Column "clay": kept as an attribute',
        "3 of 5 rows read",
        "missing-value code (line 5)",
    ):
        assert expected_text in output
    assert campaign.terms.count() == term_count
    for rows in (campaign.observations, campaign.imports, campaign.column_mappings, campaign.audit_log):
        assert not rows.exists()


def test_interrupted_import_resumes_without_doubles(campaign, import_sites, monkeypatch):
    def fail_second_batch(record, plan):
        if campaign.observations.exists():
            raise KeyboardInterrupt
        write_batch(record, plan)

    write_batch = importer.write_batch
    monkeypatch.setattr(planner, "MAX_BATCH_SIZE", 2)
    with monkeypatch.context() as interruption, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        interruption.setattr(importer, "write_batch", fail_second_batch)
        import_sites(SITES)

    assert "1 new, 2 already here" in import_sites(SITES)
    assert "0 new, 3 already here" in import_sites(SITES)
    assert campaign.imports.get().state == "in_force"
    assert "3 excluded" in withdraw_import("sites.csv")


def test_replacement_amends_and_removes_until_it_is_withdrawn(campaign, import_sites):
    import_sites(SITES)
    original_sites = list_sites(campaign)

    preview = import_sites(REISSUE, "--replaces", "sites.csv", "--preview", name="reissue.csv")
    assert list_sites(campaign) == original_sites
    output = import_sites(REISSUE, "--replaces", "sites.csv", name="reissue.csv")

    assert "Would import 1 new, 2 already here, 0 skipped. Would correct 2 of those already here. Would" in preview
    assert "Excluded 1 that only the replaced import lists" in output
    assert list_sites(campaign) == [
        ({"id": "A"}, (120.7, 16.1), "gleysol"),
        ({"id": "B"}, (120.3, 16.2), "gleysol"),
        ({"id": "D"}, (120.5, 16.5), "luvisol"),
    ]
    assert campaign.observations.get(attributes__id="C").excluded == REPLACEMENT_REASON
    assert "Recorded" not in import_sites(REISSUE, "--replaces", "sites.csv", name="reissue.csv")

    withdraw_import("reissue.csv")

    assert list_sites(campaign) == original_sites
    assert list(campaign.imports.order_by("id").values_list("state", flat=True)) == ["in_force", "withdrawn"]


def test_replaces_without_a_name_needs_a_namesake_or_a_single_import(import_sites):
    import_sites(SITES)
    import_sites(REISSUE, name="other.csv")

    with pytest.raises(CommandError, match="Name the import to replace"):
        import_sites(SITES, "--replaces", name="third.csv")
    assert 'replaces the import "sites.csv"' in import_sites(SITES.replace("31", "13"), "--replaces")


def test_observation_stays_while_a_later_import_lists_it(campaign, import_sites):
    import_sites(SITES)
    import_sites(SITES.replace("31", "13"), name="second.csv")

    assert "A later import also lists 3" in withdraw_import("sites.csv")
    assert len(list_sites(campaign)) == 3
    withdraw_import("second.csv")
    assert list_sites(campaign) == []

    assert "3 new" in import_sites(SITES)
    assert [attributes["clay"] for attributes, _, _ in list_sites(campaign)] == ["31", "18", "25"]
    assert campaign.observations.count() == 3


def test_withdrawal_keeps_what_a_curator_changed_since(campaign, import_sites, curator):
    import_sites(SITES)
    import_sites(SITES.replace("15.1", "15.15").replace("31", "13"), name="second.csv")
    site = campaign.observations.get(attributes__id="A")
    amend_observation(site, curator.user, {"latitude": 10, "longitude": 120})
    amend_answers(site, curator.user, {"clay": "40"})
    set_exclusion(campaign.observations.get(attributes__id="B"), curator.user, "Disturbed")

    withdraw_import("second.csv")
    assert list_sites(campaign)[0] == ({"id": "A", "clay": "40"}, (120, 10), "gleysol")
    withdraw_import("sites.csv")
    import_sites(SITES)

    assert campaign.observations.get(attributes__id="B").excluded == "Disturbed"


def test_erased_site_is_not_imported_again(campaign, import_sites):
    import_sites(SITES)
    site = campaign.observations.get(attributes__id="B")
    Tombstone.objects.create(uuid=site.uuid, campaign=campaign)
    site.delete()

    assert "line 3: it has been erased on request" in import_sites(SITES)
    assert campaign.observations.count() == 2


def test_library_takes_its_lab_values_through_replacement_and_withdrawal(campaign, tmp_path):
    def import_library(clay_by_code, *options):
        wavelengths = range(1350, 2500, 10)
        rows = [["sample", "clay %", *wavelengths]]
        rows += [
            [code, clay, *(ord(code) / 500 + nm / 20_000 for nm in wavelengths)] for code, clay in clay_by_code.items()
        ]
        (tmp_path / "library.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
        run_import_data("spectrum", tmp_path / "library.csv", "--quantity", "fraction", *options)

    def load_clay():
        return dict(get_effective_results(campaign.pk).values_list("code", "value"))

    import_library({"A": 10, "B": 20}, "--preview")
    assert not campaign.lab_batches.exists()
    import_library({"A": 10, "B": 20})
    import_library({"A": 15}, "--replaces")
    assert load_clay() == {"A": 15}
    assert campaign.observations.filter_included().count() == 1

    run_import_data("spectrum", "--withdraw", "library.csv")
    assert load_clay() == {"A": 10, "B": 20}
    assert campaign.observations.filter_included().count() == 2

    run_import_data("spectrum", "--withdraw", "library.csv")
    assert load_clay() == {}
    import_library({"A": 10, "B": 20})
    assert load_clay() == {"A": 10, "B": 20}
