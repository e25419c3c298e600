"""Installations whose database is on the tests' own cluster, which saves the migrations."""

from uuid import uuid4

from ops.backups.schedule import FILE_PATTERN
from tests.support import servers
from tests.support.installation import Installation, wait_until

BACKUP_TIMEOUT_SECONDS = 300
QUEUE_IMPORT = """
from django.core.files import File
from backend.curation.imports.uploads import confirm_upload, create_upload
campaign = Campaign.objects.get(slug={slug!r})
confirm_upload(create_upload(campaign, "site", File(open({path!r}, "rb")), {{"crs": {crs!r}}}), None)
"""


def create_migrated_database(cluster_url):
    return servers.create_database(cluster_url, f"benchmark_{uuid4().hex}")


def create_command_installation(home, cluster_url):
    """Return an installation that is never started. Its commands run their own jobs."""
    settings = {
        "DATABASE_URL": create_migrated_database(cluster_url),
        "CELERY_BROKER_URL": "memory://",
        "SPADEWORK_SECRET_KEY": servers.PASSWORD,
    }
    installation = Installation(home, **settings)
    installation.settings = settings
    return installation


def queue_site_import(installation, slug, path, crs):
    """Queue the job that the console queues when a curator confirms an upload."""
    installation.run("shell", "-c", QUEUE_IMPORT.format(slug=slug, path=str(path), crs=crs))


def wait_for_next_backup(installation):
    """Return the path of a scheduled backup that starts after this call."""
    [(last_job_id,)] = installation.execute_sql("SELECT max(id) FROM jobs_job")
    query = "SELECT 1 FROM jobs_job WHERE subject = 'backup' AND message LIKE 'Wrote%%' AND id > %s"
    wait_until(lambda: installation.execute_sql(query, last_job_id), BACKUP_TIMEOUT_SECONDS)
    return max((installation.home / installation.settings["SPADEWORK_BACKUPS"]).glob(FILE_PATTERN))
