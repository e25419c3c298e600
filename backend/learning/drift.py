"""Detecting drift: field photos that differ from the current model's training data."""

from backend.campaigns.models import Campaign
from ml.evaluation.intervals import compute_wilson_interval
from ml.flags import DRIFT_FLAGS

WINDOW_SIZE = 100
MIN_SAMPLE_SIZE = 20
MAX_EXPECTED_FRACTION = 0.1  # of predictions with one of DRIFT_FLAGS


def get_drift_warnings(campaign: Campaign) -> list[str]:
    """Return a warning for each current model whose latest field predictions are flagged significantly too often.

    Labelling the flagged photos does not end a warning. A new version that was trained on them does.
    """
    warnings = []
    for current in campaign.current_models.select_related("version"):
        predictions = current.version.predictions.filter(observation__excluded="", observation__sender__isnull=False)
        latest_flags = predictions.order_by("-id").values_list("value__flags", flat=True)[:WINDOW_SIZE]
        drift_flags = [DRIFT_FLAGS.intersection(flags) for flags in latest_flags]
        sample_size = len(drift_flags)
        if sample_size < MIN_SAMPLE_SIZE:
            continue
        flagged_count = sum(map(bool, drift_flags))
        lower_bound, _ = compute_wilson_interval(flagged_count / sample_size, sample_size)
        if lower_bound > MAX_EXPECTED_FRACTION:
            flag_names = ", ".join(sorted(set().union(*drift_flags))).replace("_", " ")
            warnings.append(
                f"{flagged_count} of the last {sample_size} {current.kind} photos are unlike those that "
                f"{current.version} learned from ({flag_names}). "
                "Look for a new crop, disease, camera or way of taking them."
            )
    return warnings
