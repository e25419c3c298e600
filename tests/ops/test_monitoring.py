import json
import logging

from prometheus_client.parser import text_string_to_metric_families

from backend.core.logging import RedactingFormatter
from tests.support.installation import Installation, wait_until


def test_metrics_need_loopback_or_a_token(owner, client, settings):
    owner.send()
    owner.submit()

    def get_metrics(**headers):
        return client.get("/metrics", headers={"Host": "localhost"} | headers)

    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(get_metrics().text)
        for sample in family.samples
    }
    assert values["spadework_queue_length", "answers"] == 1
    assert 0 < values["spadework_queue_age_seconds", "answers"] < 60
    assert 0 < values["spadework_answer_seconds", "0.5"] < 60
    assert get_metrics(**{"X-Forwarded-Proto": "https"}).status_code == 403
    settings.METRICS_TOKEN = "secret"
    assert [get_metrics().status_code, get_metrics(Authorization="Bearer secret").status_code] == [403, 200]


def test_server_with_unwritable_storage_is_not_ready(db, client, settings, tmp_path):
    assert client.get("/readyz", headers={"Host": "localhost"}).status_code == 200

    (tmp_path / "files").touch()
    settings.STORAGES = settings.STORAGES | {
        "default": settings.STORAGES["default"] | {"OPTIONS": {"location": tmp_path / "files"}}
    }
    response = client.get("/readyz", headers={"Host": "localhost"})
    assert response.status_code == 503
    assert response.json()["failing"] == ["files"]


def test_doctor_prints_each_problem_and_its_remedy(installation):
    broken = Installation(
        installation.home, CELERY_BROKER_URL="redis://127.0.0.1:1", DATABASE_URL="postgres://127.0.0.1:1/none"
    )

    result = broken.run_unchecked("doctor")

    assert result.returncode == 1
    assert all(
        remedy in result.stdout for remedy in ("correct DATABASE_URL", "correct CELERY_BROKER_URL", "web           ok")
    )
    assert wait_until(lambda: "workers       ok" in installation.run_unchecked("doctor").stdout)


def test_log_entry_is_one_json_line_without_tokens():
    record = logging.makeLogRecord({"msg": 'Forbidden: /openrosa/secret"\nforged', "status_code": 403})

    line = RedactingFormatter().format(record)

    assert json.loads(line)["status_code"] == 403
    assert "secret" not in line
    assert "\n" not in line
