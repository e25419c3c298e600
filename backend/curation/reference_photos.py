"""Reference photos: confirmed leaf photos that a curator shows to every member as examples of their class.

Eligibility is evaluated on each read, so an exclusion, a new label or a withdrawn consent takes effect at once.
"""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from backend.campaigns.models import Campaign
from backend.curation.models import ReferencePhoto
from backend.kinds.leaf import LEAF
from backend.observations import files
from backend.observations.models import Observation

MAX_PHOTOS_PER_CLASS = 3  # every phone downloads all of them


def get_published_photos(campaign_id: int) -> QuerySet[ReferencePhoto]:
    return ReferencePhoto.objects.filter_published().filter(term__campaign=campaign_id)


@transaction.atomic
def add_reference_photo(observation: Observation) -> None:
    """Publish the first photo of `observation` for its class, or raise ValidationError with the reason."""
    campaign = Campaign.objects.select_for_update(no_key=True).get(pk=observation.campaign_id)  # guards the limit
    if observation.kind != LEAF.name or not files.can_render_images(observation):
        raise ValidationError("It has no readable leaf photo.")
    if observation.excluded:
        raise ValidationError("It is excluded.")
    term = campaign.terms.filter(kind=LEAF.name, code=observation.current_class).first()
    if not term or not observation.is_confirmed:
        raise ValidationError("It has no confirmed class.")
    if not observation.place or not observation.place.consented_at:
        raise ValidationError("It has no place with a farmer's consent.")
    other_photos = get_published_photos(campaign.pk).exclude(observation=observation)
    if other_photos.filter(observation__current_class=term.code).count() >= MAX_PHOTOS_PER_CLASS:
        raise ValidationError(f"{term.name} has {MAX_PHOTOS_PER_CLASS} reference photos already. Remove one first.")
    ReferencePhoto.objects.update_or_create(observation=observation, defaults={"term": term})


def get_reference_image(photo: ReferencePhoto) -> bytes:
    """Return a small JPEG without metadata."""
    return files.get_reference_image(photo.observation.file_list[0])
