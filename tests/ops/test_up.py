import os
import signal
import socket
import ssl
import stat
from ipaddress import IPv4Address
from pathlib import Path

import httpx
import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError

from ops.launcher import lan, ports, programs
from ops.launcher.progress import SetupError
from tests.support.installation import Installation, wait_until
from tests.support.photos import make_leaf_jpeg
from tests.support.servers import LABEL_STUDIO_DATABASE, create_database

SERVICES = ["postgres", "redis", "label-studio", "web", "answers", "chores", "heavy", "beat"]
SINGLE_PROCESSES = {"SPADEWORK_WEB_PROCESSES": "1", "SPADEWORK_ANSWER_PROCESSES": "1"}


def test_up_prints_the_urls_and_the_first_login(installation):
    expected = [installation.url, installation.settings["LABEL_STUDIO_URL"], installation.settings["FIRST_PASSWORD"]]

    assert all(part in installation.startup_output for part in expected)
    assert stat.S_IMODE((installation.home / "secrets.json").stat().st_mode) == 0o600


def test_everything_listens_on_loopback_only(installation):
    process_ids = [pid for service in SERVICES for pid in installation.get_process_ids(service)]
    sockets = {
        os.path.realpath(fd).rpartition("/")[2] for pid in process_ids for fd in Path(f"/proc/{pid}/fd").glob("*")
    }
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]

    listening = {row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}
    assert {address.partition(":")[0] for address in listening} == {"0100007F"}


def test_busy_port_is_reported(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        result = Installation(tmp_path / "home").run_unchecked("up", "--port", port)

    assert result.returncode == 1
    assert result.stderr.startswith(f"Port {port} is in use")


@pytest.mark.parametrize(
    ("settings", "options", "expected_message"),
    [
        ({"SPADEWORK_URL": "http://survey.invalid"}, [], "must start with https"),
        ({}, ["--lan", "a.b"], "private network"),
    ],
)
def test_insecure_url_or_lan_address_is_rejected(installation, tmp_path, settings, options, expected_message):
    external_services = {name: installation.settings[name] for name in ("DATABASE_URL", "CELERY_BROKER_URL")}

    unsafe_installation = Installation(tmp_path / "home", **external_services, **settings)

    result = unsafe_installation.run_unchecked("up", "--port", ports.find_free_port(), *options)

    assert expected_message in result.stderr


def test_lan_authority_is_invalid_for_public_addresses(tmp_path):
    def verify_certificate(address):
        certificate = x509.load_pem_x509_certificate(lan.issue_certificate(address, tmp_path)[0].read_bytes())
        store = Store([x509.load_pem_x509_certificate((tmp_path / "lan-authority.crt").read_bytes())])
        return PolicyBuilder().store(store).build_server_verifier(x509.IPAddress(address)).verify(certificate, [])

    assert len(verify_certificate(IPv4Address("192.168.1.5"))) == len(verify_certificate(IPv4Address("10.0.0.5"))) == 2
    with pytest.raises(VerificationError, match="name constraints"):
        verify_certificate(IPv4Address("203.0.113.5"))


def test_second_start_in_one_home_is_rejected(installation):
    assert "already running" in installation.run_unchecked("up", "--port", ports.find_free_port()).stderr


def test_command_reports_a_missing_installation(tmp_path):
    assert "Run `spadework up`" in Installation(tmp_path / "home").run_unchecked("create_campaign", "a").stderr


def test_missing_installer_reports_the_package_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SPADEWORK_CACHE", str(tmp_path))

    with pytest.raises(SetupError, match="apt-get install redis-server"):
        programs.install_redis()


def test_killed_web_server_is_restarted(installation):
    def is_healthy():
        try:
            return httpx.get(f"{installation.url}/healthz").is_success
        except httpx.TransportError:
            return False

    killed_ids = installation.get_process_ids("web")
    for pid in killed_ids:
        os.kill(pid, signal.SIGKILL)

    wait_until(is_healthy)
    assert not set(installation.get_process_ids("web")) & set(killed_ids)


def test_phones_submit_over_the_lan_when_label_studio_fails(database_url, tmp_path):
    url = create_database(database_url, "without_label_studio")
    with Installation(tmp_path / "a home, 100%", DATABASE_URL=url, **SINGLE_PROCESSES) as installation:
        (installation.home / "label-studio").mkdir(parents=True)
        (installation.home / "label-studio" / LABEL_STUDIO_DATABASE).write_text("Not a database, but long.")
        installation.start("--lan", "127.0.0.2")
        installation.start_command_server()
        installation.run("create_campaign", "rice")
        contributor = installation.add_contributor("rice")

        observation_id = contributor.submit(make_leaf_jpeg()).json()["id"]
        wait_until(lambda: contributor.get_observation(observation_id)["status"] == "awaiting_expert")
        diagnosis = installation.run_unchecked("doctor").stdout
        lan_url = installation.settings["SPADEWORK_LAN_URL"]
        authority = httpx.get(f"{installation.url}/app/certificate.crt").text
        token = contributor.headers["Authorization"].split()[1]
        listing = httpx.get(f"{lan_url}/openrosa/{token}/formList", verify=ssl.create_default_context(cadata=authority))
        process_ids = [pid for service in SERVICES[3:] for pid in installation.get_process_ids(service)]

    expected_message = "Label Studio did not start: django.db.utils.DatabaseError: file is not a database"
    assert expected_message in installation.startup_output
    assert "file is not a database" in diagnosis
    assert f"<downloadUrl>{lan_url}/openrosa/" in listing.text
    assert not (installation.home / "postgres").exists()
    assert installation.process.returncode == 0  # after SIGINT
    wait_until(lambda: not any(Path(f"/proc/{pid}/exe").exists() for pid in process_ids), timeout=5)


@pytest.mark.benchmark
def test_demo_runs_on_external_services(installation, database_url, tmp_path):
    external_services = {name: installation.settings[name] for name in ("LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY")} | {
        "DATABASE_URL": create_database(database_url, "demo"),
        "CELERY_BROKER_URL": installation.settings["CELERY_BROKER_URL"].removesuffix("0") + "1",
    }
    with Installation(tmp_path / "home", **external_services, **SINGLE_PROCESSES) as demo_installation:
        demo_installation.start("--demo", "--lan", "127.0.0.2")

        services = [line.split()[0] for line in demo_installation.run_supervisorctl("status").splitlines()]
        assert services == ["answers", "beat", "chores", "heavy", "lan", "web"]
        assert demo_installation.execute_sql("SELECT name FROM campaigns_campaign") == [("Demo (synthetic data)",)]
        assert demo_installation.execute_sql("SELECT count(remote_id) >= 12 FROM labeling_reviewtask") == [(True,)]
        assert ("ops.create_demo_survey",) in demo_installation.execute_sql("SELECT name FROM jobs_job")
        contributor = demo_installation.add_contributor("demo")
        assert contributor.submit(make_leaf_jpeg("iron", 70)).json()["prediction"]["top"][0]["label"] == "iron"
        assert f"{demo_installation.settings['SPADEWORK_LAN_URL']}/app/#join/" in demo_installation.startup_output
