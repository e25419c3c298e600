"""The translatable messages of the source code and of the campaigns."""

import ast
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from django.utils.text import capfirst

import backend
import ml
import mobile_api
from backend.campaigns.models import Question, Term
from backend.kinds import KINDS
from backend.kinds.leaf import rice
from backend.places.advice import HIDDEN_TEST_NOTE
from backend.places.defaults import RULES
from backend.places.models import AdviceRule, SoilRange
from ml.spectra.screening import rules
from mobile_api.app import assets
from mobile_api.app.assets import Message

# `ml` cannot call gettext. The API translates the message templates that these modules raise for an uploaded file.
FILE_READER_PATTERNS = ("ml/io/images.py", "ml/spectra/**/*.py", "backend/kinds/photos.py")


def list_source_messages() -> list[Message]:
    """Return the messages of the app, the server and the default vocabularies."""
    texts = [*rules.ADVICE.values(), *_iter_server_texts(), *_iter_file_error_texts(), *_iter_default_texts()]
    return [*assets.list_messages(), *map(Message, texts)]


def list_shipped_messages() -> list[Message]:
    """Return the messages that may be machine-translated: all those of the source except advice."""
    advice_texts = {HIDDEN_TEST_NOTE, *(rule.text for rule in RULES)}
    advice_texts.update(texts["advice"] for texts in rice.TERM_TEXTS.values())
    return [message for message in list_source_messages() if message.text not in advice_texts]


def list_campaign_messages() -> list[Message]:
    """Return the texts of all campaigns' terms, questions, advice rules and soil ranges."""
    texts = [*AdviceRule.objects.values_list("text", flat=True), *SoilRange.objects.values_list("name", flat=True)]
    for term in Term.objects.all():
        texts += [term.name, term.symptoms, term.advice]
    for question in Question.objects.all():
        texts += [question.text, question.hint, *map(question.get_choice_label, question.choices)]
    return [Message(text) for text in texts if text]


def _iter_server_texts() -> Iterator[str]:
    """Yield the string literals that Python code passes to `_` or `gettext`, and templates to `translate`."""
    for package in (backend, mobile_api):
        directory = Path(package.__path__[0])
        for path in sorted(directory.rglob("*.py")):
            source = path.read_text("utf-8")
            if "gettext" in source:
                yield from _iter_call_arguments(source, ("_", "gettext", "gettext_noop"))
        for path in sorted(directory.rglob("*.html")):
            yield from re.findall(r'{% translate "([^"]+)" %}', path.read_text("utf-8"))


def _iter_file_error_texts() -> Iterator[str]:
    root_directory = Path(ml.__path__[0]).parent
    for pattern in FILE_READER_PATTERNS:
        for path in root_directory.glob(pattern):
            yield from _iter_call_arguments(path.read_text("utf-8"), ("UnreadableFileError",))


def _iter_call_arguments(source: str, function_names: Collection[str]) -> Iterator[str]:
    """Yield the string literal of each call to one of `function_names` that has no other positional argument."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(ast.Name(name), [ast.Constant(str(text))]) if name in function_names:
                yield text


def _iter_default_texts() -> Iterator[str]:
    """Yield the questions and the term names with which a campaign starts."""
    for kind in KINDS.values():
        yield from kind.default_questions.values()
        for name in next(iter(kind.vocabulary.presets.values()), ()):
            yield kind.vocabulary.parse_term(name).get("name", capfirst(name))
