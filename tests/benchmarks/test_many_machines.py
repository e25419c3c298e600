"""Two web processes, further workers with homes of their own, files on S3, and Label Studio on PostgreSQL.

Scheduled backups run throughout.
"""

import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest

from ops.launcher.ports import find_free_port, is_listening
from tests.benchmarks.installations import (
    create_command_installation,
    create_migrated_database,
    queue_site_import,
    wait_for_next_backup,
)
from tests.benchmarks.test_site_import import CRS, write_sites
from tests.e2e import test_loop
from tests.support import areas, servers
from tests.support.installation import Installation, wait_until
from tests.support.photos import make_leaf_jpeg

pytestmark = pytest.mark.benchmark

boto3 = pytest.importorskip("boto3", reason="needs the extra s3: ops/install s3")

CHECKOUT = Path(__file__).parents[2]
PROCESS_COUNTS = {"SPADEWORK_WEB_PROCESSES": "2", "SPADEWORK_ANSWER_PROCESSES": "1"}
SITE_COUNT = 2000
COUNT_SITES = "SELECT count(*) FROM observations_observation WHERE kind = 'site'"
TIMEOUT_SECONDS = 300


def find_program(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on PATH; conda-forge has it")


@pytest.fixture(scope="module")
def distributed(database_url, tmp_path_factory):
    directory = tmp_path_factory.mktemp("distributed")
    port = find_free_port()
    database = urlsplit(database_url)
    keys = {"AWS_ACCESS_KEY_ID": "spadework", "AWS_SECRET_ACCESS_KEY": os.urandom(12).hex()}
    s3 = keys | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "SPADEWORK_S3_BUCKET": "files",
    }
    servers.create_database(database_url, "review", "template0")
    shared_settings = {
        "DATABASE_URL": create_migrated_database(database_url),
        "SPADEWORK_BACKUPS": str(directory / "backups"),
        "SPADEWORK_BACKUP_HOURS": "0.01",
    }
    review = {
        "DJANGO_DB": "default",
        "POSTGRE_NAME": "review",
        "POSTGRE_HOST": database.hostname,
        "POSTGRE_PORT": str(database.port),
    }
    review |= {"POSTGRE_USER": database.username, "POSTGRE_PASSWORD": database.password}

    with ExitStack() as stack:

        def start_process(command, environment):
            stack.callback(
                stack.enter_context(
                    subprocess.Popen(command, env=environment, cwd=directory, stdout=subprocess.DEVNULL)
                ).terminate
            )

        minio = {
            "MINIO_ROOT_USER": "spadework",
            "MINIO_ROOT_PASSWORD": keys["AWS_SECRET_ACCESS_KEY"],
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        start_process(
            [find_program("minio"), "server", "--address", f"127.0.0.1:{port}", directory / "s3"], os.environ | minio
        )
        wait_until(lambda: is_listening("127.0.0.1", port))
        boto3.client(
            "s3", endpoint_url=s3["AWS_ENDPOINT_URL"], **{name.lower(): value for name, value in keys.items()}
        ).create_bucket(Bucket="files")
        distributed_installation = stack.enter_context(
            Installation(directory / "home", **PROCESS_COUNTS, **shared_settings, **s3, **review)
        )
        distributed_installation.start()
        for queue in ("answers", "chores", "maps"):
            start_process(
                [distributed_installation.executable, "serve", queue],
                distributed_installation.environment
                | distributed_installation.settings
                | {"SPADEWORK_HOME": str(directory / queue)},
            )
        yield distributed_installation
        assert [path.parent.name for path in directory.glob("*/files") if any(path.iterdir())] == ["s3"]


def test_review_loop(distributed, page, leaf_directory):
    test_loop.test_expert_corrections_train_the_next_model(distributed, page, leaf_directory)

    assert not (distributed.home / "label-studio/label_studio.sqlite3").exists()


def test_map_over_two_workers_is_unchanged(distributed, database_url, area, tmp_path):
    alone = create_command_installation(tmp_path / "home", database_url)
    areas.write_raster(tmp_path / "dem.tif", np.pad(areas.make_elevation(), ((0, 1900), (0, 1400)), "symmetric"))
    for name, target in {"distributed": distributed, "alone": alone}.items():
        target.run("create_campaign", "land")
        sources = ["--dem", tmp_path / "dem.tif", "--points", area / "points.csv", "--crs", areas.CRS]
        target.run("soil_map", "land", *sources, "--target", "soil", "--out", tmp_path / name)

    assert (
        areas.read_raster(tmp_path / "distributed/probability.tif")
        == areas.read_raster(tmp_path / "alone/probability.tif")
    ).all()
    assert (
        distributed.add_contributor("land")
        .get("/soil-maps/at", params=areas.get_cell_position(30, 48))
        .json()[0]["soil"]
        == "Gleysol"
    )


def test_scheduled_backup_from_s3_restores_on_an_empty_machine(distributed, database_url, leaf_directory, tmp_path):
    distributed.run("create_campaign", "kept", "--share-label-studio")
    queue_site_import(distributed, "kept", write_sites(tmp_path / "sites.csv", SITE_COUNT), CRS)
    distributed.run("import_data", "kept", "leaf", leaf_directory)
    distributed.run("train", "kept", "leaf")
    contributor = distributed.add_contributor("kept")
    sent = [
        contributor.submit(make_leaf_jpeg("iron", seed), latitude=15, longitude=121).json() for seed in range(70, 73)
    ]
    distributed.wait_for_review_project("kept", "leaf", 3)
    wait_until(lambda: distributed.execute_sql(COUNT_SITES) == [(SITE_COUNT,)], TIMEOUT_SECONDS)
    backup_path = shutil.copy(wait_for_next_backup(distributed), tmp_path)

    with Installation(tmp_path / "home", DATABASE_URL=create_migrated_database(database_url)) as empty:
        servers.copy_migrated_label_studio(empty.home / "label-studio")
        empty.start()
        empty.run("restore", backup_path)
        assert empty.execute_sql(COUNT_SITES) == [(SITE_COUNT,)]
        contributor.base_url = f"{empty.url}/api/v1/campaigns/kept"

        assert [contributor.get_observation(observation["id"])["prediction"]["top"] for observation in sent] == [
            observation["prediction"]["top"] for observation in sent
        ]
        assert (
            contributor.submit(make_leaf_jpeg("iron", 70)).json()["prediction"]["top"] == sent[0]["prediction"]["top"]
        )
        rebuilt = "SELECT 1 FROM labeling_reviewtask t JOIN labeling_reviewproject p ON p.id = project_id "
        rebuilt += "WHERE state = 'open' AND t.remote_id > 0 AND url LIKE %s"
        wait_until(lambda: len(empty.execute_sql(rebuilt, f"{empty.settings['LABEL_STUDIO_URL']}%")) >= 3)
        wait_until(lambda: empty.run_unchecked("doctor").returncode == 0)


@pytest.mark.parametrize("profile", ["cpu", "gpu"])
def test_compose_file(tmp_path, profile):
    shutil.copy(CHECKOUT / "compose.yaml", tmp_path)
    (tmp_path / ".env").write_text(
        (CHECKOUT / "ops/compose.env").read_text().replace("=\n", "=secret\n").replace("=cpu", f"={profile}")
    )

    services = subprocess.check_output(
        [find_program("docker-compose"), "config", "--services"], cwd=tmp_path, text=True
    ).split()

    assert [name for name in services if "training" in name] == [{"cpu": "training", "gpu": "training-gpu"}[profile]]


def test_compose_file_builds_the_image_once():
    assert (CHECKOUT / "compose.yaml").read_text().count("build:") == 1
