"""A class in the words that a farmer reads: "Lacks potassium" for the leaf class "Potassium"."""

import re

from django.utils.translation import gettext
from django.utils.translation import gettext_noop as _

from backend.campaigns.models import Term
from backend.core.languages import get_active_language, has_operator_translation
from backend.kinds import KINDS

# Whole phrases, since other languages inflect the nutrient. Each has the lower-case spellings of its nutrient.
DEFICIENCIES = {
    _("Lacks nitrogen"): {"nitrogen", "n"},
    _("Lacks phosphorus"): {"phosphorus", "phosphorous", "p"},
    _("Lacks potassium"): {"potassium", "k"},
    _("Lacks calcium"): {"calcium", "ca"},
    _("Lacks magnesium"): {"magnesium", "mg"},
    _("Lacks sulphur"): {"sulphur", "sulfur", "s"},
    _("Lacks iron"): {"iron", "fe"},
    _("Lacks manganese"): {"manganese", "mn"},
    _("Lacks zinc"): {"zinc", "zn"},
    _("Lacks boron"): {"boron", "b"},
    _("Lacks copper"): {"copper", "cu"},
    _("Lacks molybdenum"): {"molybdenum", "mo"},
    _("Lacks silicon"): {"silicon", "si"},
}
DEFICIENCY_WORDS = frozenset({"deficiency", "deficient"})
AMBIGUOUS_CODES = frozenset({"b", "s"})  # also a grade, and "susceptible"


def format_finding(term: Term) -> str:
    """Return the phrase for a leaf class that is only a nutrient, and otherwise the name, in the active language.

    The name decides, so "Iron toxicity" is kept. The code decides for a name of one word, such as "Kalium".
    """
    if not KINDS[term.kind].advisor:
        return gettext(term.name)
    deficiency = _find_deficiency(term.name)
    if not deficiency and term.name.isalpha():
        deficiency = _find_deficiency(term.code)
    language = get_active_language()
    if deficiency and has_operator_translation(term.name, language):
        # The campaign's own word outranks a phrase that is in English or machine-translated.
        return gettext(deficiency if has_operator_translation(deficiency, language) else term.name)
    return gettext(deficiency or term.name)


def _find_deficiency(text: str) -> str | None:
    if text.casefold() in AMBIGUOUS_CODES:
        return None
    words = set(re.findall(r"[^\W_]+", text.casefold())) - DEFICIENCY_WORDS
    return next((phrase for phrase, spellings in DEFICIENCIES.items() if words and words <= spellings), None)
