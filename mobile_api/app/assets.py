"""The field app's source files, translatable messages and icon."""

import io
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import brotli
from PIL import Image, ImageDraw

from backend.core.design import read_design_style_sheet

THEME_COLOUR = "#14501e"
ICON_SIZES = (192, 512)
FILES_DIRECTORY = Path(__file__).with_name("files")
JSDOC_COMMENT = re.compile(r"/\*\*.*?\*/", re.DOTALL)
INDENT_OR_COMMENT_LINE = re.compile(r"^ *(//.*)?\n|^ +", re.MULTILINE)


class Message(NamedTuple):
    text: str
    plural: str = ""  # of `text`, if the message depends on a count


@cache
def read_app_files() -> dict[str, str]:
    """Return the text of each script and style sheet, by file name."""
    sources = {path.name: path.read_text("utf-8") for path in sorted(FILES_DIRECTORY.iterdir())}
    return {"design.css": read_design_style_sheet(), **sources}


def minify_file(name: str) -> str:
    """Return the file without JSDoc, whole-line comments and indentation, which are a quarter of the compressed app."""
    source = JSDOC_COMMENT.sub("", read_app_files()[name])
    return INDENT_OR_COMMENT_LINE.sub("", source)


@cache
def compress_file(name: str) -> bytes:
    """Return the minified file as Brotli, whose built-in dictionary suits small files."""
    return brotli.compress(minify_file(name).encode(), brotli.MODE_TEXT)


@cache
def list_static_imports(name: str) -> list[str]:
    """Return the module `name` and all that it imports statically, at any depth."""
    modules = [name]
    for module in modules:  # the list grows during the traversal
        imports = re.findall(r'\bfrom "\./([^"]+)";', read_app_files()[module])
        modules.extend(imported for imported in imports if imported not in modules)
    return modules


def extract_messages(source: str) -> list[Message]:
    """Return the string literals that the JavaScript `source` passes to `_` and `ngettext`."""
    texts = re.findall(r'\b_\(\s*"([^"]+)"', source)
    text_pairs = re.findall(r'\bngettext\(\s*"([^"]+)",\s*"([^"]+)"', source)
    return [*map(Message, texts), *map(Message._make, text_pairs)]


@cache
def list_messages() -> list[Message]:
    """Return the distinct translatable messages of the whole app, sorted."""
    return sorted({message for source in read_app_files().values() for message in extract_messages(source)})


@cache
def render_icon(size: int) -> bytes:
    """Return a PNG of a spade, `size` pixels square. The spade lies within the safe zone of a maskable icon."""
    image = Image.new("RGB", (1000, 1000), THEME_COLOUR)
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((410, 200, 590, 320), 40, outline="white", width=40)
    draw.rectangle((475, 300, 525, 540), "white")
    draw.rounded_rectangle((370, 520, 630, 800), 125, "white", corners=(False, False, True, True))
    buffer = io.BytesIO()
    image.resize((size, size), Image.Resampling.LANCZOS).quantize(8).save(buffer, "PNG")
    return buffer.getvalue()
