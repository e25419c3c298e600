import io
import os
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import hypothesis
import pytest
import safetensors.numpy
from django.conf import settings as django_settings
from django.core.cache import caches
from django.db import connections
from label_studio_sdk import LabelStudio
from playwright.sync_api import sync_playwright

from backend.campaigns import services
from backend.curation.imports.importer import import_observations
from backend.jobs.runner import claim_job, execute_job
from backend.learning.feature_cache import drop_transient_features, get_encoder
from backend.learning.models import CachedFeatures, ModelVersion
from backend.learning.scheduling import request_training
from backend.observations.models import ObservationFile
from backend.soilmaps import files as layer_files
from backend.soilmaps.services import request_map, request_plan
from ml.leaf import synthetic
from ml.soilmaps.settings import Settings
from ops.launcher.plan import ADMINISTRATOR
from tests.support import areas, servers
from tests.support.admin import run_jobs
from tests.support.api import MemberClient
from tests.support.field_app import FieldApp
from tests.support.installation import CHROMIUM, Installation
from tests.support.pages import Site
from tests.support.review import ReviewClient

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis.settings.load_profile("seeded")

TRAINING_CLASSES = ("nitrogen", "phosphorus", "iron")
NUMBA_TEST_FILES = ("test_soil_maps.py", "test_soil_map_depths.py", "test_soil_rules.py", "test_terrain.py")
SLOW_FIXTURES = ("installation", "label_studio", "restored_template")
LONGEST_GROUPS = (*SLOW_FIXTURES, "numba", "ops.test_up")
WORKER_COUNT = 4  # for two cores: the workers that drive servers mostly wait
BACKGROUND_NICENESS = 8


def is_benchmark_run(config):
    return config.getoption("markexpr") != "not benchmark"


def pytest_xdist_auto_num_workers(config):
    """Directories run in parallel. Single files run in this process, and so do the benchmarks, which are timed."""
    has_directory = any(Path(argument).is_dir() for argument in config.args)
    if is_benchmark_run(config) or not has_directory:
        return 0
    # The workers inherit these. Idle threads of OpenMP and OpenBLAS spin on the cores that the other workers need.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    return WORKER_COUNT


def get_worker_group(item):
    """Return the name of the tests that share a slow start with `item`, and therefore run on one worker."""
    for fixture_name in SLOW_FIXTURES:
        if fixture_name in item.fixturenames:
            return fixture_name
    if item.path.name in NUMBA_TEST_FILES:
        return "numba"
    return f"{item.path.parent.name}.{item.path.stem}"


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Assign the worker groups before pytest-xdist reads them, and start the longest groups first."""
    groups = {item: get_worker_group(item) for item in items}
    if "installation" not in groups.values():  # with little else to run, a Label Studio for each worker is faster
        groups |= {item: item.path.stem for item, group in groups.items() if group == "label_studio"}
    for item, group in groups.items():
        item.add_marker(pytest.mark.xdist_group(group))
    yield
    ranks = {group: rank for rank, group in enumerate(LONGEST_GROUPS)}
    items.sort(key=lambda item: ranks.get(groups[item], len(ranks)))


def pytest_runtest_setup(item):
    """Lower the priority of workers that have no installation, whose serial tests decide the suite's duration."""
    is_worker = "PYTEST_XDIST_WORKER" in os.environ
    if is_worker and "installation" not in item.fixturenames and os.nice(0) == 0:
        os.nice(BACKGROUND_NICENESS)


@pytest.fixture(scope="session")
def installation(tmp_path_factory, pytestconfig):
    """One `spadework up`, for the tests that drive it from outside."""
    with Installation(tmp_path_factory.mktemp("installation") / "home", SPADEWORK_BACKUPS="backups") as instance:
        servers.copy_migrated_label_studio(instance.home / "label-studio")
        instance.start()
        if not is_benchmark_run(pytestconfig):  # the benchmarks time whole commands
            instance.start_command_server()
        yield instance


@pytest.fixture(autouse=True)
def stop_polling_label_studio(request):
    """After a test, detach the installation's campaigns from Label Studio. Polling them would slow all later tests."""
    uses_installation = "installation" in request.fixturenames and not is_benchmark_run(request.config)
    installation = request.getfixturevalue("installation") if uses_installation else None
    yield
    if installation:
        installation.execute_sql("UPDATE campaigns_campaign SET shares_label_studio = false")
        installation.execute_sql("UPDATE labeling_reviewproject SET remote_id = NULL")


@pytest.fixture(scope="session")
def database_url(tmp_path_factory):
    with servers.run_postgres(tmp_path_factory.mktemp("postgres")) as url:
        yield url


@pytest.fixture(scope="session")
def label_studio(tmp_path_factory):
    with servers.run_label_studio(tmp_path_factory.mktemp("label-studio")) as server:
        yield server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(database_url):
    url = urlsplit(database_url)
    address = {"HOST": url.hostname, "PORT": url.port, "USER": url.username, "PASSWORD": url.password}
    django_settings.DATABASES["default"].update(address)
    django_settings.DATABASES["default"].setdefault("TEST", {})["TEMPLATE"] = servers.TEMPLATE_DATABASE


@pytest.fixture
def campaign(db):
    caches["rate_limits"].clear()
    return services.create_campaign("rice", {"profile": ["master"]}, blind_fraction=0)


@pytest.fixture
def owner(campaign):
    return MemberClient(campaign, "owner", "contributor")


@pytest.fixture
def teammate(campaign):
    return MemberClient(campaign, "teammate", "contributor")


@pytest.fixture
def viewer(campaign):
    return MemberClient(campaign, "viewer", "viewer")


@pytest.fixture
def curator(campaign):
    return MemberClient(campaign, "curator", "curator")


@pytest.fixture
def outsider(campaign):
    return MemberClient(services.create_campaign("maize"), "outsider", "curator")


@pytest.fixture(scope="session")
def leaf_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("synthetic")
    synthetic.write_class_directories(directory, 10, TRAINING_CLASSES)
    return directory


@pytest.fixture
def train(campaign, django_capture_on_commit_callbacks):
    """A function that runs a training job in this process, and returns the new version or None."""

    def run_training(kind="leaf", **options):
        job = request_training(campaign, kind, **options)
        with django_capture_on_commit_callbacks(execute=True):
            execute_job(claim_job())
        job.refresh_from_db()
        assert job.status == "done", job.message
        return ModelVersion.objects.filter(job=job).first()

    return run_training


@pytest.fixture(scope="session")
def leaf_features(leaf_directory):
    """The serialized features of the photos in `leaf_directory`, by file name."""
    paths = sorted(leaf_directory.glob("*/*.jpg"))
    all_features = get_encoder("leaf").encode([[io.BytesIO(path.read_bytes())] for path in paths])
    return {
        path.name: safetensors.numpy.save(drop_transient_features(features))
        for path, features in zip(paths, all_features, strict=True)
    }


@pytest.fixture
def labelled(campaign, leaf_directory, leaf_features):
    """Imported leaves with their features cached, as the worker leaves them."""
    import_observations(campaign, "leaf", leaf_directory)
    files = ObservationFile.objects.filter(observation__campaign=campaign, name__in=leaf_features)
    CachedFeatures.objects.bulk_create(
        CachedFeatures(
            observation_id=file.observation_id, encoder=get_encoder("leaf").name, arrays=leaf_features[file.name]
        )
        for file in files
    )


@pytest.fixture
def model(labelled, train):
    return train()


@pytest.fixture(scope="session")
def area(tmp_path_factory):
    return areas.write_area(tmp_path_factory.mktemp("area"))


@pytest.fixture
def add_layer(campaign, area):
    def add_area_layer(role, name, **details):
        with (area / name).open("rb") as file:
            return layer_files.add_layer(campaign, role, file, name, **details)

    return add_area_layer


@pytest.fixture
def soil_map(campaign, add_layer):
    layers = [add_layer("dem", "dem.tif"), add_layer("points", "points.csv", crs=areas.CRS)]
    soil_map = request_map(campaign, None, "Soils", layers, Settings(target="soil", method="cart"))
    run_jobs()
    soil_map.refresh_from_db()
    return soil_map


@pytest.fixture
def plan(campaign, add_layer):
    sampling_plan = request_plan(campaign, None, "Spring", [add_layer("dem", "dem.tif")], 8)
    run_jobs()
    sampling_plan.refresh_from_db()
    return sampling_plan


@pytest.fixture
def playwright():
    with sync_playwright() as instance:
        yield instance


@pytest.fixture
def page(playwright):
    """A Chromium page restricted to loopback. /heidi-tips is blocked, since Label Studio proxies it to GitHub."""

    def route_request(route):
        url = urlsplit(route.request.url)
        if url.hostname == "127.0.0.1" and "heidi-tips" not in url.path:
            route.continue_()
        else:
            route.abort()

    with playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"]) as browser:
        browser_page = browser.new_page(viewport={"width": 1366, "height": 800})
        browser_page.route("**/*", route_request)
        yield browser_page


@pytest.fixture
def shared_connection(db, monkeypatch):
    """Give the test's database connection to every thread, and to code that runs in Playwright's event loop."""
    connection = connections["default"]
    connection.inc_thread_sharing()
    monkeypatch.setattr(connections, "_connections", SimpleNamespace(default=connection))
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    yield
    connection.dec_thread_sharing()


@pytest.fixture
def site(shared_connection, settings, page):
    """The web pages, served by this process to Chromium. List it before `page` or `playwright`."""
    with Site(page).serve() as instance:
        yield instance
    assert instance.errors == []


@pytest.fixture
def field_app(site, campaign):
    """The field app, not yet launched. `field_app.join()` opens it as a new contributor."""
    return FieldApp(site, campaign)


@pytest.fixture
def expert(campaign):
    return services.add_member(campaign, "expert", "expert", ADMINISTRATOR.upper())


@pytest.fixture
def review(label_studio, settings, campaign, expert):
    # With an invitation instead, linking would change the address and so reconfigure the project in every test.
    expert.review_accounts.create(state="confirmed", address=ADMINISTRATOR)
    settings.LABEL_STUDIO_URL = label_studio.url
    settings.LABEL_STUDIO_PUBLIC_URL = label_studio.url
    settings.LABEL_STUDIO_API_KEY = label_studio.api_key
    return ReviewClient(
        campaign, LabelStudio(base_url=settings.LABEL_STUDIO_URL, api_key=settings.LABEL_STUDIO_API_KEY)
    )
