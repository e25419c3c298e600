"""Rate limits, quotas, the limits on imported archives, and Django's deployment checks."""

import os
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from uuid import uuid4

import pytest
from django.core.cache import cache
from django.db import connection
from django.test import Client

from backend.campaigns import limits
from backend.campaigns.models import Campaign
from backend.curation.imports.importer import import_observations
from backend.kinds.imports.items import ImportSourceError
from ml.io.errors import InputError
from tests.support.photos import make_leaf_jpeg


def count_allowed(rate_limits, attempt_count):
    """Spread `attempt_count` events over `rate_limits`, each of which simulates one process."""
    allowed_count = 0
    for index in range(attempt_count):
        with suppress(limits.LimitExceededError):
            rate_limits[index % len(rate_limits)].record("client")
            allowed_count += 1
    return allowed_count


def test_limit_survives_restart(campaign):
    assert count_allowed([limits.RateLimit("events", 5, 60)], 3) == 3
    cache.clear()

    assert count_allowed([limits.RateLimit("events", 5, 60)], 9) == 2


def test_limit_ends_with_its_window(campaign, monkeypatch):
    rate_limit = limits.RateLimit("events", 2, 60)
    count_allowed([rate_limit], 5)

    monkeypatch.setattr(limits._Throttle, "timer", lambda self: time.time() + 61)

    assert count_allowed([rate_limit], 5) == 2


def test_high_limit_is_shared_between_processes(campaign):
    allowed_count = count_allowed([limits.RateLimit("events", 1000, 60) for _ in range(2)], 1100)

    assert 1000 <= allowed_count <= 1010


def test_high_limit_rarely_queries_database(campaign, django_assert_max_num_queries):
    with django_assert_max_num_queries(30):
        count_allowed([limits.RateLimit("events", 6000, 60)], 100)


def test_concurrent_events_are_all_counted(transactional_db):
    event_name = str(uuid4())

    def record_events(_):
        with closing(connection):
            return count_allowed([limits.RateLimit(event_name, 30, 60)], 15)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(record_events, range(4))) == 30


def test_failed_login_stores_no_username_or_ip_address(campaign):
    client = Client(headers={"Host": "localhost"}, REMOTE_ADDR="10.0.0.1")
    client.post("/admin/login/", {"username": "maria.santos", "password": "wrong"})

    with connection.cursor() as cursor:
        cursor.execute("SELECT cache_key, decode(value, 'base64') FROM campaigns_rate_limits")
        rows = cursor.fetchall()
    assert len(rows) == 2
    assert "maria" not in str(rows)
    assert "10.0.0.1" not in str(rows)


def test_failed_logins_block_only_their_ip_address(curator):
    curator.user.set_password("correct password")
    curator.user.save(update_fields=["password"])

    def log_in(password, ip_address="10.0.0.1"):
        headers = {"Host": "localhost", "X-Forwarded-For": str(uuid4())}
        client = Client(headers=headers, REMOTE_ADDR=ip_address)
        return client.post("/admin/login/", {"username": "curator", "password": password}).status_code

    assert [log_in("wrong") for _ in range(6)] == [200] * 5 + [429]
    assert log_in("correct password") == 429
    assert log_in("correct password", "10.0.0.2") == 302


def test_tokens_and_invitation_codes_are_rate_limited(owner, teammate, monkeypatch):
    for name in ("REQUEST_LIMIT", "INVALID_TOKEN_LIMIT", "INVALID_CODE_LIMIT"):
        monkeypatch.setattr(limits, name, limits.RateLimit(name, 2, 60))
    anonymous = Client(headers={"Host": "localhost", "Authorization": "Bearer wrong"})
    join_body = {"code": "AAAA", "name": "A", "id": uuid4()}

    assert [anonymous.get(owner.root).status_code for _ in range(3)] == [401, 401, 429]
    assert [anonymous.post("/api/v1/join", join_body, "application/json").status_code for _ in range(3)] == [
        400,
        400,
        429,
    ]
    assert [client.get(owner.root).status_code for client in (owner, owner, owner, teammate)] == [200, 200, 429, 200]
    assert int(owner.get(owner.root)["Retry-After"]) <= 61
    assert owner.get(f"/openrosa/{owner.token}/formList").status_code == 429


def test_quota_does_not_apply_to_resends_or_other_members(owner, teammate, curator):
    Campaign.objects.update(daily_observations=1)
    resent_id = uuid4()

    responses = [
        owner.submit(id=resent_id),
        owner.submit(),
        owner.submit(id=resent_id),
        teammate.submit(),
        curator.submit(),
        curator.submit(),
    ]

    assert [response.status_code for response in responses] == [201, 429, 200, 201, 201, 201]
    assert "quota of 1 observations" in responses[1].data["detail"]
    Campaign.objects.update(daily_observations=9, daily_gb=1.5 * len(make_leaf_jpeg()) / 2**30)
    assert owner.submit().status_code == 429


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({f"iron/{number}.jpg": 2**25 for number in range(40)}, "would unpack to over"),
        ({"manifest.csv": 2**26}, "over the limit of 50 MB"),
        ({"a/" * 500 + "1.jpg": 1}, "20 directories deep"),
    ],
)
def test_archive_over_limit_is_rejected_before_extraction(campaign, tmp_path, members, message):
    with zipfile.ZipFile(tmp_path / "photos.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, size in members.items():
            archive.writestr(name, bytes(size if len(members) == 1 else 1))
            archive.getinfo(name).file_size = size

    with pytest.raises(InputError, match=message):
        import_observations(campaign, "leaf", tmp_path / "photos.zip")


@pytest.mark.parametrize("name", ["../outside.jpg", "{directory}/outside.jpg"])
def test_manifest_cannot_name_file_outside_archive(campaign, tmp_path, name):
    (tmp_path / "outside.jpg").write_bytes(make_leaf_jpeg())
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("manifest.csv", f"file,class\n{name.format(directory=tmp_path)},iron")

    with pytest.raises(ImportSourceError, match="there is no file"):
        import_observations(campaign, "leaf", tmp_path / "photos.zip")


def test_deployment_checks_pass_with_https(database_url):
    overrides = {"SPADEWORK_URL": "https://survey.invalid", "SPADEWORK_SECRET_KEY": os.urandom(32).hex()}
    overrides["DATABASE_URL"] = database_url  # the check of a generated field reads the server's version
    command = [
        sys.executable,
        "-m",
        "django",
        "check",
        "--deploy",
        "--fail-level=WARNING",
        "--settings=backend.settings",
    ]

    result = subprocess.run(command, env=os.environ | overrides, capture_output=True, text=True)

    assert "no issues (0 silenced)" in result.stdout, result.stderr
