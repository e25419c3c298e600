"""The advice that a member sees. The API, the field app and reports all get it from `Adviser`."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from django.utils.translation import gettext_noop as _

from backend.campaigns.models import Member
from backend.core.languages import translate_advice
from backend.kinds import KINDS
from backend.learning.advice import AdvicePolicy
from backend.observations.models import Observation
from backend.places.models import AdviceRule, SoilCondition
from backend.places.ratings import Level, SoilValue
from backend.places.soil_tests import SoilTest, list_matching_codes, load_soil_tests

Comparison = SoilCondition.Comparison

# It does not depend on the hidden values, so it reveals none of them.
HIDDEN_TEST_NOTE = _("This field has a soil test. Ask the survey team for advice before you buy fertiliser.")
LEVELS_BY_COMPARISON: dict[str, set[Level]] = {
    Comparison.LOW: {Level.LOW},
    Comparison.NOT_LOW: {Level.ADEQUATE, Level.HIGH},
    Comparison.ADEQUATE: {Level.ADEQUATE},
    Comparison.HIGH: {Level.HIGH},
}


@dataclass(frozen=True)
class Advice:
    """Texts in the active language."""

    steps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # why a class's advice is withheld


class Adviser:
    """Applies the campaign's rules to leaf classes and to the lab values that `member` may view.

    One instance serves any number of observations at `place_ids` with at most seven queries.
    """

    def __init__(self, member: Member, place_ids: Iterable[int | None]) -> None:
        self.member = member
        self.place_ids = {place_id for place_id in place_ids if place_id}
        self.policy = AdvicePolicy(member.campaign)

    def advise(self, place_id: int | None, observations: Collection[Observation]) -> Advice:
        """Return the advice for some `observations` of one place. With none, only its soil test counts."""
        soil_test = self._soil_tests.get(place_id or 0, SoilTest())
        reliable = [observation for observation in observations if self.policy.has_reliable_class(observation)]
        if not reliable and not soil_test.values:
            return Advice()
        steps = []
        notes = []
        for observation in reliable:
            if class_advice := self.policy.get_advice(observation):
                reasons = self._list_reasons_to_withhold(observation, soil_test)
                notes += reasons
                steps += [] if reasons else [class_advice]
        steps += [rule.text for rule in self._rules if self._adds_advice(rule, reliable, soil_test)]
        return Advice(_translate_distinct(steps), _translate_distinct(notes))

    def _list_reasons_to_withhold(self, observation: Observation, soil_test: SoilTest) -> list[str]:
        withholding_rules = [rule for rule in self._rules if rule.effect == AdviceRule.Effect.WITHHOLD]
        rules = [rule for rule in withholding_rules if self._matches_class(rule, observation)]
        if reasons := [rule.text for rule in rules if _meets_conditions(rule, soil_test)]:
            return reasons
        codes = {condition.property for rule in rules for condition in rule.conditions.all()}
        return [HIDDEN_TEST_NOTE] if codes & soil_test.hidden_codes else []

    def _adds_advice(self, rule: AdviceRule, observations: Collection[Observation], soil_test: SoilTest) -> bool:
        """Added advice needs a lab value or a confirmed label."""
        if rule.effect != AdviceRule.Effect.ADD or not _meets_conditions(rule, soil_test):
            return False
        matches = [observation for observation in observations if self._matches_class(rule, observation)]
        if rule.conditions.all():
            return bool(matches) or not rule.classes
        return any(observation.is_confirmed for observation in matches)

    def _matches_class(self, rule: AdviceRule, observation: Observation) -> bool:
        if not KINDS[observation.kind].advisor:
            return False
        codes = [self._merges.get((observation.kind, code), code) for code in rule.classes]
        return not codes or observation.current_class in codes

    @cached_property
    def _soil_tests(self) -> dict[int, SoilTest]:
        return load_soil_tests(self.member, self.place_ids) if self.place_ids else {}

    @cached_property
    def _rules(self) -> list[AdviceRule]:
        return list(self.member.campaign.advice_rules.filter(is_active=True).prefetch_related("conditions"))

    @cached_property
    def _merges(self) -> dict[tuple[str, str], str]:
        merged_terms = self.member.campaign.terms.filter(merged_into__isnull=False)
        return {
            (kind, code): target for kind, code, target in merged_terms.values_list("kind", "code", "merged_into__code")
        }


def _meets_conditions(rule: AdviceRule, soil_test: SoilTest) -> bool:
    values = soil_test.values.values()
    return all(any(_meets_condition(condition, value) for value in values) for condition in rule.conditions.all())


def _meets_condition(condition: SoilCondition, value: SoilValue) -> bool:
    """A lab's limit such as <0.1 meets a condition only if every value that it allows does."""
    if condition.limit is None:
        levels = value.list_possible_levels()
        is_match = bool(levels) and condition.property in list_matching_codes(value)
        return is_match and LEVELS_BY_COMPARISON[condition.comparison].issuperset(levels)
    bounds = value.get_bounds(condition.unit) if condition.property in (value.code, value.standard_code) else None
    if not bounds:
        return False
    low, high = bounds
    return high < condition.limit if condition.comparison == Comparison.BELOW else low > condition.limit


def _translate_distinct(texts: Iterable[str]) -> list[str]:
    return [translate_advice(text) for text in dict.fromkeys(texts)]
