"""How many of a model version's training labels have changed since it was trained."""

from collections import Counter
from dataclasses import dataclass

from backend.kinds import KINDS
from backend.kinds.class_merges import apply_merges
from backend.learning.models import ModelVersion, Split

MAX_CHANGED_FRACTION = 0.1
MIN_CHANGED_COUNT = 2  # one correction exceeds MAX_CHANGED_FRACTION of a very small training set
MAX_LISTED_TRANSITIONS = 4


@dataclass(frozen=True)
class LabelChanges:
    label_count: int
    transitions: Counter[tuple[str, str]]  # changed labels by (old class, new class)

    @property
    def needs_approval(self) -> bool:
        changed_count = self.transitions.total()
        return changed_count >= MIN_CHANGED_COUNT and changed_count > MAX_CHANGED_FRACTION * self.label_count

    def format_summary(self, version: ModelVersion) -> str:
        changed_count = self.transitions.total()
        details = ", ".join(
            f"{count} edited" if old_class == new_class else f"{count} from {old_class} to {new_class}"
            for (old_class, new_class), count in self.transitions.most_common(MAX_LISTED_TRANSITIONS)
        )
        return (
            f"{changed_count} of the {self.label_count} labels that {version} was trained on have changed "
            f"({changed_count / self.label_count:.0%}): {details}."
        )


def count_label_changes(version: ModelVersion) -> LabelChanges:
    """A withdrawn label counts as changed. Class merges and excluded observations do not."""
    kind = KINDS[version.kind]
    merges = version.campaign.get_merges(version.kind)
    labelled_items = version.dataset.items.filter(split=Split.TRAIN).exclude(label={})
    label_pairs = labelled_items.filter(observation__excluded="").values_list("label", "observation__consensus__value")
    transitions: Counter[tuple[str, str]] = Counter()
    for trained_label, current_label in label_pairs.iterator():
        old_label = apply_merges(trained_label, merges)
        new_label = apply_merges(current_label, merges)  # a large merge reaches the stored labels through a job
        if new_label is None:
            transitions[kind.labels.get_class(old_label), "no label"] += 1
        elif kind.labels.is_changed(old_label, new_label):
            transitions[kind.labels.get_class(old_label), kind.labels.get_class(new_label)] += 1
    return LabelChanges(labelled_items.count(), transitions)
