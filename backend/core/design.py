"""The shared style sheet, for pages that must be self-contained."""

from functools import cache
from pathlib import Path

from django.contrib.staticfiles import finders
from django.utils.safestring import SafeString


@cache
def read_design_style_sheet() -> SafeString:
    return SafeString(Path(str(finders.find("spadework/design.css"))).read_text(encoding="utf-8"))
