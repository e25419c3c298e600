"""Twelve simulated annotators: four vote at random, and eight are correct nine times in ten."""

from collections import Counter

import numpy as np

from backend.kinds import KINDS
from backend.labels.consensus import compute_weight, find_weighted_consensus

VOTER_COUNT = 12
RANDOM_VOTER_COUNT = 4
VOTES_PER_ITEM = 3


def simulate_consensus_error_rates(item_count, seed, class_count=9):
    """Return the error rates of the weighted consensus and of the majority vote. A tenth of the items are gold.

    Both must decide every item, so a tie goes to its first vote.
    """
    rng = np.random.default_rng(seed)
    true_classes = rng.integers(class_count, size=(item_count, 1))
    voters = rng.random((item_count, VOTER_COUNT)).argsort(axis=1)[:, :VOTES_PER_ITEM]
    wrong_classes = (true_classes + rng.integers(1, class_count, size=voters.shape)) % class_count
    accuracies = np.where(voters < RANDOM_VOTER_COUNT, 1 / class_count, 0.9)
    votes = np.where(rng.random(voters.shape) < accuracies, true_classes, wrong_classes)

    gold_count = item_count // 10
    gold_voters = voters[:gold_count].ravel()
    correct_counts = np.bincount(gold_voters, (votes == true_classes)[:gold_count].ravel(), VOTER_COUNT)
    scored_counts = np.bincount(gold_voters, minlength=VOTER_COUNT)
    weights = np.array(
        [compute_weight(*counts, class_count) for counts in zip(correct_counts, scored_counts, strict=True)]
    )

    labels = []
    for item_votes, item_voters in zip(votes[gold_count:], voters[gold_count:], strict=True):
        values = [{"label": str(vote)} for vote in item_votes]
        weighted_label = find_weighted_consensus(KINDS["leaf"], values, weights[item_voters], min_margin=0)
        majority_class, _ = Counter(item_votes).most_common(1)[0]
        labels.append((int(weighted_label["label"]), majority_class))
    return (labels != true_classes[gold_count:]).mean(axis=0)
