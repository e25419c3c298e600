"""Every service is killed while clients submit. tests/benchmarks/test_long_faults.py injects one fault at a time."""

from tests.support.faults import SERVICES, FaultInjector
from tests.support.installation import wait_until


def test_acknowledged_submissions_survive_killing_every_service(installation):
    injector = FaultInjector(installation, "faults")

    with injector.keep_submitting(client_count=2, interval_seconds=0.05):
        injector.wait_for_acknowledgements(10)
        injector.kill_services(*SERVICES)
        [(restart_time,)] = injector.query("SELECT now()")
        # In place of waiting up to 30 s for the leases that the killed worker held.
        injector.query("UPDATE observations_observation SET lease_until = now() WHERE lease_until > now()")
        injector.wait_for_acknowledgements(10)

    injector.assert_submissions_are_intact()
    # A synchronisation needs beat, Redis, the default queue's worker and Label Studio.
    injector.wait_for_rows(
        f"SELECT 1 FROM labeling_reviewproject WHERE {{in_campaign}} AND synchronised_at > '{restart_time}'"
    )
    injector.wait_for_rows(f"SELECT 1 FROM jobs_heartbeat WHERE worker = 'training' AND seen_at > '{restart_time}'")
    wait_until(injector.has_open_remote_task)
