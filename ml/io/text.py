"""Decoding text, and normalising headings."""

import codecs
import re
from typing import IO

import chardet

from ml.io.errors import InputError

ENCODING_SAMPLE_BYTES = 200_000
_BLOCK_BYTES = 2**16


def detect_encoding(content: bytes) -> str:
    return chardet.detect(content, max_bytes=ENCODING_SAMPLE_BYTES)["encoding"] or "utf-8"


def read_encoding_sample(file: IO[bytes]) -> bytes:
    """Return the start of `file` and its later non-ASCII lines: a large table may have its first accent at the end."""
    sample = file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES)
    while len(sample) < ENCODING_SAMPLE_BYTES and (block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES)):
        if not block.isascii():
            sample += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    return sample


def validate_encoding(name: str) -> None:
    """Raise InputError unless `name` is a text encoding."""
    try:
        "".encode(codecs.lookup(name).name)
    except LookupError, ValueError:
        message = f'"{name[:40]}" is not a text encoding. Expected one such as UTF-8, Windows-1252 or GBK.'
        raise InputError(message, option="encoding") from None


def decode_text(content: bytes, encoding: str = "") -> str:
    """Decode `content` without its byte order mark. The encoding is detected unless it is given."""
    return content.decode(encoding or detect_encoding(content), "replace").removeprefix("\ufeff")


def normalise_heading(text: str) -> str:
    """Return `text` in snake case."""
    return re.sub(r"[\W_]+", "_", text.lower()).strip("_")
