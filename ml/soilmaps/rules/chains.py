"""Rules as readable chains of conditions, grouped by soil and by landscape niche."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ml.soilmaps.covariates.definitions import TERRAIN_COVARIATES
from ml.soilmaps.data.dataset import PointDataset
from ml.soilmaps.estimators.decision_list import DecisionList, match_rules
from ml.soilmaps.metrics import RuleChain
from ml.soilmaps.rules.compiler import decompile_condition
from ml.soilmaps.rules.syntax import format_clause, quote_name

ELEVATION_TERCILE_NAMES = ("Low ground", "Middle ground", "High ground")
FILE_HEADER = """\
# The first rule that holds decides, so put a correction above the others.
# Compare numbers with <, <=, > or >=, and categories with in (…) or not in (…). Join conditions with "and".
# To use a soil that the map does not have yet, declare it on a line of its own: new soil NAME
"""


def build_chains(decision_list: DecisionList, dataset: PointDataset, terrain: PointDataset) -> list[RuleChain]:
    """Describe each rule. Its niche is its points' typical elevation tercile, relief and proximity to drainage.

    Args:
        dataset: The training points, with the covariates of `decision_list`.
        terrain: The same points, with the terrain covariates.
    """
    elevation, relief, distance = terrain.select_covariates(["elevation", "relief", "drainage_distance"]).features.T
    elevation_terciles = np.quantile(elevation, [1 / 3, 2 / 3])
    near_drainage_m = np.quantile(distance, 0.25)

    def describe_niche(is_matched: np.ndarray) -> str:
        if not is_matched.any():
            return "No training points"
        tercile = np.searchsorted(elevation_terciles, np.median(elevation[is_matched]))
        relief_mode = int(np.bincount(relief[is_matched].astype(int)).argmax())
        descriptions = [ELEVATION_TERCILE_NAMES[tercile], TERRAIN_COVARIATES["relief"].categories[relief_mode]]
        if np.median(distance[is_matched]) < near_drainage_m:
            descriptions.append("by the drainage")
        return ", ".join(descriptions)

    rule_indices = match_rules(decision_list.rules, dataset.features)
    chains: list[RuleChain] = []
    for index, (rule, counts) in enumerate(zip(decision_list.rules, decision_list.counts, strict=True)):
        clauses = [
            decompile_condition(condition, dataset.covariates[condition.feature]) for condition in rule.conditions
        ]
        chains.append(
            {
                "soil": dataset.classes[rule.label],
                "niche": describe_niche(rule_indices == index),
                "conditions": [format_clause(clause) for clause in clauses],
                "right": int(counts[rule.label]),
                "points": int(counts.sum()),
                "line": rule.line_number,
            }
        )
    return chains


def group_chains(chains: Sequence[RuleChain]) -> dict[str, dict[str, list[RuleChain]]]:
    """Group `chains` by soil and then by niche. Niches and chains are in descending order of their points."""
    niche_points: Counter[tuple[str, str]] = Counter()
    for chain in chains:
        niche_points[chain["soil"], chain["niche"]] += chain["points"]

    def get_sort_key(chain: RuleChain) -> tuple[str, int, str, int]:
        return chain["soil"], -niche_points[chain["soil"], chain["niche"]], chain["niche"], -chain["points"]

    groups: dict[str, dict[str, list[RuleChain]]] = {}
    for chain in sorted(chains, key=get_sort_key):
        groups.setdefault(chain["soil"], {}).setdefault(chain["niche"], []).append(chain)
    return groups


def format_rules(chains: Sequence[RuleChain]) -> str:
    """Return the text of rules.txt. It reorders all chains but the last, which is valid only for a tree's rules."""
    *conditional_chains, default_chain = chains
    lines = [FILE_HEADER]
    for soil, chains_by_niche in group_chains(conditional_chains).items():
        lines.append(f"## {soil}")
        for niche, niche_chains in chains_by_niche.items():
            lines.append(f"# {niche}")
            for chain in niche_chains:
                conditions = " and ".join(chain["conditions"])
                lines.append(f"{quote_name(soil)} if {conditions}  # {chain['right']} of {chain['points']} points")
        lines.append("")
    lines.append(f"otherwise {quote_name(default_chain['soil'])}\n")
    return "\n".join(lines)
