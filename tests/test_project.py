import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from django.apps import apps
from django.core.management import call_command

from backend.campaigns.services import create_campaign

ROOT_DIRECTORY = Path(__file__).parents[1]


def list_anchors(page):
    """Return the anchors that GitHub gives the headings of the Markdown file `page`."""
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_link_in_the_manual_resolves():
    broken_links = []
    for page in [*ROOT_DIRECTORY.glob("*.md"), *ROOT_DIRECTORY.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text("utf-8")):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken_links.append(f"{page.name}: {link}")

    assert broken_links == []


def test_no_migration_is_missing(db):
    call_command("makemigrations", check=True, dry_run=True)


def test_openapi_schema_is_valid(tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")

    assert "SubmissionRequest" in (tmp_path / "schema.yaml").read_text()


def test_web_process_imports_no_heavy_library():
    program = "import sys, backend.asgi, backend.urls; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()

    assert "mobile_api.views.observations" in modules
    assert not {"torch", "label_studio_sdk", "onnxruntime", "sklearn"} & set(modules)


def test_migration_adds_soil_properties_to_existing_campaigns(campaign):
    migration = import_module("backend.campaigns.migrations.0002_scans")
    expected = campaign.get_properties()
    campaign.terms.filter(kind="spectrum").delete()

    migration.add_properties(apps, None)

    assert campaign.get_properties() == expected


def test_migration_adds_advice_only_to_rice_campaigns(campaign):
    bananas = create_campaign("bananas", {"leaf": ["healthy", "potassium"]})
    campaign.terms.update(symptoms="", advice="")

    import_module("backend.campaigns.migrations.0003_phones").add_rice_words(apps, None)

    assert campaign.terms.exclude(advice="").count() == 11
    assert not bananas.terms.exclude(advice="").exists()
