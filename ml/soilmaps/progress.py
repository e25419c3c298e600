from collections.abc import Callable

type ProgressCallback = Callable[[float, str], None]  # receives the completed fraction and the current activity


def ignore_progress(fraction: float, activity: str) -> None:
    pass
