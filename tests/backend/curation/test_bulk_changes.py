"""The admin's actions that change many observations or labels."""

from django.contrib.messages import get_messages
from django.utils import timezone

from backend.curation import bulk
from tests.backend.curation.support import cast_expert_vote, get_label_class, list_in_admin
from tests.support import photos
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action, run_jobs
from tests.support.surveys import insert_observation


def test_confirmation_page_is_not_audited(campaign, curator):
    response = run_admin_action(curator, "relabel_observations", insert_observation(campaign, 1, 2))

    assert "Silicon" in response.text
    assert campaign.audit_log.count() == 0


def test_curators_label_overrides_expert_votes_and_is_audited(campaign, owner, curator):
    leaf = insert_observation(campaign, 1, 2)
    spectrum = insert_observation(campaign, 1, 2, clay=20)
    cast_expert_vote(leaf, owner, "zinc")

    run_admin_action(curator, "relabel_observations", leaf, spectrum, label="leaf/iron")

    assert get_label_class(leaf) == "iron"
    assert get_label_class(spectrum) is None
    latest_event = log_in_to_admin(curator).get(get_admin_url(leaf)).context["events"][0]
    assert latest_event.author == "curator"
    assert latest_event.lines == ["Relabelled."]


def test_another_campaigns_curator_cannot_exclude_an_observation(campaign, outsider):
    observation = insert_observation(campaign, 1, 2)

    run_admin_action(outsider, "exclude_observations", observation, reason="Blurred")

    observation.refresh_from_db()
    assert not observation.excluded


def test_retry_queues_a_failed_observation_and_keeps_its_exclusion(owner, curator):
    observation = owner.send(photos.make_undecodable_jpeg())
    run_admin_action(curator, "exclude_observations", observation, reason="Blurred")

    run_admin_action(curator, "retry_failed", observation)

    body = owner.get_observation(observation)
    assert body["status"] == "queued"
    assert body["excluded"] == "Blurred"


def test_amendment_form_rejects_latitude_without_longitude(campaign, curator):
    observation = insert_observation(campaign, 1, 2)

    response = run_admin_action(curator, "amend_observations", observation, latitude=5, reason="Wrong plot")

    assert "together" in response.text


def test_change_of_more_than_one_batch_runs_as_a_job(campaign, curator, monkeypatch):
    monkeypatch.setattr(bulk, "BATCH_SIZE", 2)
    observations = [insert_observation(campaign, 1, 2) for _ in range(5)]
    fields = {"latitude": 5, "longitude": 6, "reason": "Wrong plot"}

    run_admin_action(curator, "amend_observations", observations[0], select_across=1, **fields)

    assert run_jobs() == ["Amended: 5."]
    assert {observation.position.coords for observation in campaign.observations.all()} == {(6, 5)}


def test_withdrawn_votes_are_ignored_until_the_withdrawal_is_undone(campaign, owner, teammate, curator):
    single_vote, disputed, before_period = (insert_observation(campaign, 1, 2) for _ in range(3))
    for observation in (single_vote, disputed, before_period):
        cast_expert_vote(observation, owner, "iron")
    cast_expert_vote(disputed, teammate, "zinc")
    before_period.votes.update(created_at="2026-01-01T00:00Z")
    assert list_in_admin(curator, work="disputed") == [disputed]

    run_admin_action(curator, "withdraw_votes", owner.member, first_day="2026-01-02", last_day=timezone.now().date())
    cast_expert_vote(single_vote, owner, "iron")  # as when Label Studio is synchronised again

    assert get_label_class(single_vote) is None
    assert get_label_class(disputed) == "zinc"
    assert get_label_class(before_period) == "iron"

    run_admin_action(curator, "undo_withdrawals", campaign.withdrawals.get())

    assert get_label_class(single_vote) == "iron"
    assert get_label_class(disputed) is None


def test_merged_class_counts_as_its_target_and_votes_are_unchanged(campaign, owner, teammate, curator, model):
    source = campaign.terms.get(code="phosphorus")
    target = campaign.terms.get(code="iron")
    disputed = owner.send(photos.make_leaf_jpeg("phosphorus", 50))
    cast_expert_vote(disputed, owner, "phosphorus")
    cast_expert_vote(disputed, teammate, "iron")

    run_admin_action(curator, "merge_classes", campaign, source=source.pk, target=target.pk)

    prediction = owner.send(photos.make_leaf_jpeg("phosphorus", 51)).prediction
    assert get_label_class(disputed) == "iron"
    assert disputed.votes.first().value["label"] == "phosphorus"
    assert [entry["label"] for entry in prediction["top"]] == ["iron", "nitrogen"]
    assert not campaign.observations.filter(current_class="phosphorus").exists()
    assert "phosphorus" not in [term["code"] for term in owner.get(owner.root).json()["classes"]]


def test_soil_override_does_not_count_a_leaf(curator):
    observation = curator.send()

    response = run_admin_action(curator, "mark_soil", observation)

    assert [str(message) for message in get_messages(response.wsgi_request)] == ["Gate overruled: 0."]
