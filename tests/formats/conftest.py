import shutil
from contextlib import ExitStack

import pytest
from django.core.management import call_command

from tests.formats.support import EXPECTED, FIXTURE_DIRECTORY, create_client, override_storage
from tests.support import databases


@pytest.fixture(scope="session")
def restored_template(django_db_setup, django_db_blocker, tmp_path_factory):
    """The database name and storage directory of one `spadework restore` of the released backup."""
    directory = tmp_path_factory.mktemp("restored")
    with ExitStack() as cleanup:
        with django_db_blocker.unblock():
            name = cleanup.enter_context(databases.create_empty_database())
            with databases.use_database(name), override_storage(directory):
                call_command("restore", FIXTURE_DIRECTORY / "backup.zip")
        yield name, directory


@pytest.fixture
def restored(restored_template, django_db_blocker, tmp_path):
    """A private copy of the released installation, upgraded to today's schema. Transactions commit."""
    template_name, template_directory = restored_template
    directory = shutil.copytree(template_directory, tmp_path / "files")
    with (
        django_db_blocker.unblock(),
        databases.copy_database(template_name) as name,
        databases.use_database(name),
        override_storage(directory),
    ):
        yield


@pytest.fixture
def curator_client(restored):
    """Authenticates with a token that the release issued."""
    return create_client(EXPECTED["token"])
