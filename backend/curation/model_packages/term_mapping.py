"""Mapping a package's classes or properties to a campaign's terms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from django.core.exceptions import ValidationError

from backend.campaigns.models import Campaign, Term
from backend.campaigns.services import build_term_code
from ml.packages.card import PackageTerm


def map_terms(
    campaign: Campaign, kind: str, package_terms: Sequence[PackageTerm], mapping: Mapping[str, str]
) -> dict[str, Term]:
    """Return the campaign's term for each package code. One that the campaign lacks is valid but unsaved.

    Terms match by code or by name, whatever their case and punctuation. `mapping` overrides that, in the same way.
    """
    campaign_terms = _index_terms(list(campaign.terms.filter(kind=kind)))
    targets = _resolve_mapping(package_terms, mapping)
    terms = {}
    for package_term in package_terms:
        target = targets.get(package_term.code)
        names = [target] if target else [package_term.code, package_term.name]
        matches = (campaign_terms[key] for key in map(build_term_code, names) if key in campaign_terms)
        new_term = Term(campaign=campaign, kind=kind, code=build_term_code(names[0]), name=names[-1])
        new_term.unit = package_term.unit
        terms[package_term.code] = next(matches, None) or _validate_term(new_term)
    _follow_merges(terms)
    _check_distinct(terms)
    return terms


def describe_mapping(package_terms: Sequence[PackageTerm], terms: Mapping[str, Term], *, is_pending: bool) -> list[str]:
    """Return sentences on the result of `map_terms`. With `is_pending`, the model awaits approval."""
    new_title = "Added to the campaign if it is approved" if is_pending else "Added to the campaign"
    descriptions: dict[str, list[str]] = defaultdict(list)
    for package_term in package_terms:
        term = terms[package_term.code]
        description = package_term.code
        if term.code != package_term.code:
            description += f" as {term.code}"
        if term.unit != package_term.unit:
            description += f" (converted from {package_term.unit} to {term.unit})"
        descriptions["Matched" if term.pk else new_title].append(description)
    return [f"{title}: {', '.join(items)}." for title, items in descriptions.items()]


def _index_terms[TermT: (Term, PackageTerm)](terms: Sequence[TermT]) -> dict[str, TermT]:
    terms_by_name = {build_term_code(term.name): term for term in terms}
    return terms_by_name | {build_term_code(term.code): term for term in terms}


def _resolve_mapping(package_terms: Sequence[PackageTerm], mapping: Mapping[str, str]) -> dict[str, str]:
    """Return the targets of `mapping` by package code."""
    terms_by_key = _index_terms(package_terms)
    targets = {}
    for name, target in mapping.items():
        term = terms_by_key.get(build_term_code(name))
        if term is None:
            codes = ", ".join(term.code for term in package_terms)
            raise ValidationError(f'The package has no "{name}" to map. It has: {codes}.')
        targets[term.code] = target
    return targets


def _validate_term(term: Term) -> Term:
    try:
        term.full_clean()
    except ValidationError as error:
        raise ValidationError(f'"{term.name}" cannot be added to the campaign: {" ".join(error.messages)}') from error
    return term


def _follow_merges(terms: dict[str, Term]) -> None:
    """Replace a merged term by its target, unless the model predicts that too. Serving then merges the two."""
    for code, term in terms.items():
        if term.merged_into and term.merged_into not in terms.values():
            terms[code] = term.merged_into


def _check_distinct(terms: Mapping[str, Term]) -> None:
    package_codes: dict[str, str] = {}
    for code, term in terms.items():
        if (first_code := package_codes.setdefault(term.code, code)) != code:
            raise ValidationError(
                f'Both "{first_code}" and "{code}" of the package would become "{term.code}". Map one to another name. '
                "Classes can be merged after the import."
            )
