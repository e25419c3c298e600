"""Named subsets of the observations that a curator should check."""

from django.db.models import Exists, OuterRef, TextChoices

from backend.kinds.spectrum import SPECTRUM
from backend.learning.models import DuplicateGroupMember
from backend.observations.models import ObservationQuerySet, build_sample_link_filter


class Worklist(TextChoices):
    """The values appear in admin URLs, as the parameter `work`."""

    DISPUTED = "disputed", "Disputed labels"
    CONTRADICTED = "contradicted", "Contradicted by the model"
    QUALITY_FLAGS = "doubtful", "Doubtful position or time"
    UNCONFIRMED_SAMPLES = "unconfirmed_samples", "Scans whose bag code needs confirming"
    CONFLICTING_DUPLICATES = "unlike_twins", "Near-duplicates with different labels"
    DUPLICATES = "twins", "All near-duplicates"
    EXCLUDED = "excluded", "Excluded"


DUPLICATE_WORKLISTS = (Worklist.CONFLICTING_DUPLICATES, Worklist.DUPLICATES)


def filter_by_worklist(observations: ObservationQuerySet, worklist: Worklist) -> ObservationQuerySet:
    """Return those of `observations` that are on `worklist`. Only `EXCLUDED` has excluded observations."""
    included = observations.filter_included()
    match worklist:
        case Worklist.EXCLUDED:
            return observations.filter_excluded()
        case Worklist.DISPUTED:
            return included.filter(is_disputed=True)
        case Worklist.CONTRADICTED:
            return included.filter(is_contradicted=True)
        case Worklist.QUALITY_FLAGS:
            return included.filter(has_quality_flags=True)
        case Worklist.UNCONFIRMED_SAMPLES:
            analysed_scans = included.filter(kind=SPECTRUM.name, sample__analysis__is_included=True)
            return analysed_scans.exclude(build_sample_link_filter())
        case Worklist.DUPLICATES:
            return included.filter(duplicate_group_member__isnull=False)
        case Worklist.CONFLICTING_DUPLICATES:
            conflicting_members = DuplicateGroupMember.objects.filter(
                group=OuterRef("duplicate_group_member__group"),
                observation__is_confirmed=True,
                observation__excluded="",
            ).exclude(observation__current_class=OuterRef("current_class"))
            return included.filter(Exists(conflicting_members), duplicate_group_member__isnull=False, is_confirmed=True)
