from tests.support.outbox_simulation import run_simulation


def test_server_ends_with_what_each_person_last_saw(site, campaign):
    run_simulation(site, campaign, seed=1, step_count=24)
