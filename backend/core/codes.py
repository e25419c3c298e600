"""Random codes that people read aloud and type."""

from textwrap import wrap

from django.utils.crypto import get_random_string

CODE_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"  # without 0, 1, I, L and O, which are easily confused
GROUP_LENGTH = 4


def generate_code(length: int) -> str:
    return get_random_string(length, CODE_ALPHABET)


def format_code(code: str) -> str:
    """Return `code` in hyphenated groups, as in `PJV7-Y6KA-Z3GF`."""
    return "-".join(wrap(code, GROUP_LENGTH))
