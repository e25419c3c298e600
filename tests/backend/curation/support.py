from django.urls import reverse

from backend.labels.models import Vote
from backend.labels.votes import cast_vote
from backend.observations.models import Observation
from tests.support.admin import log_in_to_admin


def cast_expert_vote(observation, voter, class_code):
    value = {"label": class_code, "second": None}
    vote = Vote(observation=observation, source="expert", voter=voter.user, reference=f"by {voter.user}", value=value)
    cast_vote(vote)


def get_label_class(observation):
    """Return the class of the stored label, or None if the observation has no label."""
    stored = Observation.objects.get(pk=observation.pk)
    return stored.current_class if stored.label else None


def list_in_admin(curator, **query):
    """Return the observations that the admin lists for `query`."""
    response = log_in_to_admin(curator).get(reverse("admin:observations_observation_changelist"), query)
    return list(response.context["cl"].result_list)
