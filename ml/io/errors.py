from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """A file, a setting or a rule is invalid. The message is shown to the user, in a browser or a terminal.

    `option` names the setting that resolves the error, such as "crs", so that a command can add a hint.
    """

    def __init__(self, message: str, *, option: str = "") -> None:
        super().__init__(message)
        self.option = option


class CellError(InputError):
    """A cell is invalid or ambiguous. A parser's message is a predicate of the cell's text: "is not a number"."""


class ColumnQuestionError(InputError):
    """No column has a required role, or several could have one role. `candidates` are column keys."""

    def __init__(self, message: str, *, role: str = "", candidates: Sequence[str] = (), sheet: str = "") -> None:
        super().__init__(message, option="column")
        self.role = role
        self.candidates = list(candidates)
        self.sheet = sheet


@contextmanager
def prefix_errors(path: Path) -> Iterator[None]:
    """Prefix the message of an InputError with the name of `path`, unless it already contains that name."""
    try:
        yield
    except InputError as error:
        if path.name not in str(error):
            error.args = (f"{path.name}: {error}",)
        raise
