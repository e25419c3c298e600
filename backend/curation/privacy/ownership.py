"""Which rows belong to a data subject: a member, or a farmer, who is identified by their place."""

from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.db.models.functions import Upper

from backend.campaigns.models import Campaign, Member
from backend.labels.models import LabResult
from backend.observations.models import Observation, Place, Sample

type DataSubject = Member | Place


@dataclass(frozen=True)
class PersonalData:
    """The rows that a campaign holds about one data subject."""

    campaign: Campaign
    observations: QuerySet[Observation]
    places: QuerySet[Place]
    samples: QuerySet[Sample]  # for a member, also the samples of which they supplied only the position
    recorded_samples: QuerySet[Sample]

    @property
    def lab_results(self) -> QuerySet[LabResult]:
        keys = self.recorded_samples.filter(awaits_confirmation=False).values(key=Upper("code"))
        return LabResult.objects.filter(batch__campaign=self.campaign, key__in=keys)


def get_personal_data(subject: DataSubject) -> PersonalData:
    campaign = subject.campaign
    if isinstance(subject, Member):
        user_id = subject.user_id
        return PersonalData(
            campaign,
            observations=campaign.observations.filter(sender=user_id),
            places=campaign.places.filter(created_by=user_id),
            samples=campaign.samples.filter(Q(located_by=user_id) | Q(recorded_by=user_id)),
            recorded_samples=campaign.samples.filter(recorded_by=user_id),
        )
    samples = campaign.samples.filter(place=subject)
    return PersonalData(
        campaign,
        observations=campaign.observations.filter(Q(place=subject) | Q(sample__in=samples)),
        places=campaign.places.filter(pk=subject.pk),
        samples=samples,
        recorded_samples=samples,
    )
