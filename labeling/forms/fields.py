"""Options and parsers that the forms have in common."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from ml.contract import Json

CLASS_HOTKEYS = "1234567890qwtasfgzc"  # Label Studio's image tools use none of these
MAX_NOTE_LENGTH = 2000


class Option(TypedDict):
    """An item of a dynamic `Choices` or `Labels` tag."""

    value: str
    html: NotRequired[str]
    background: NotRequired[str]
    hotkey: NotRequired[str]


def add_hotkey(option: Option, hotkeys: Mapping[str, str], modifier: str = "") -> Option:
    """Return `option` with the hotkey of its value, if `hotkeys` has one."""
    if option["value"] not in hotkeys:
        return option
    return {**option, "hotkey": modifier + hotkeys[option["value"]]}


def extract_strings(result: Sequence[Json], field_name: str, value_key: str) -> list[str]:
    """Return the strings under `value_key` in the regions of a field. Label Studio stores any JSON as a result."""
    strings: list[str] = []
    for region in result:
        match region:
            case {"from_name": name, "value": dict(value)} if name == field_name:
                if isinstance(value.get(value_key), list):
                    strings.extend(item for item in value[value_key] if isinstance(item, str))
    return strings


def extract_note(result: Sequence[Json]) -> str:
    """Return the note to the sender, truncated and without the NUL characters that PostgreSQL rejects."""
    note = "\n".join(extract_strings(result, "note", "text"))
    return note.replace("\0", "").strip()[:MAX_NOTE_LENGTH]
