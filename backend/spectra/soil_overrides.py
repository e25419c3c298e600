"""A curator's override of the soil classifier, which screens every scan."""

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from backend.kinds.spectrum import SPECTRUM
from backend.kinds.spectrum.labels import NOT_SOIL, SOIL
from backend.labels.models import Vote
from backend.labels.votes import cast_vote
from backend.observations.models import Observation
from backend.observations.state import request_prediction


@transaction.atomic
def override_soil_classifier(
    scan: Observation, curator: User, *, is_soil: bool, skip_other_kinds: bool = False
) -> None:
    """Label `scan` as soil or not, and queue it for inference. Another kind is an error, unless `skip_other_kinds`."""
    if scan.kind != SPECTRUM.name:
        if skip_other_kinds:
            return
        raise ValidationError(f"Only a scan can be marked as soil or not soil, and this is a {scan.kind}.")
    value = {"label": SOIL if is_soil else NOT_SOIL}
    cast_vote(Vote(observation=scan, source=Vote.Source.EXPERT, voter=curator, reference="gate", value=value))
    request_prediction(scan)
