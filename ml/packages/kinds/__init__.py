"""What differs between the packages of each kind."""

from importlib import import_module

from ml.packages.errors import PackageError
from ml.packages.kinds.base import PackageKind

KIND_NAMES = ("leaf", "profile", "spectrum")


def get_package_kind(name: str) -> PackageKind:
    """Import only the kind's own module, since each loads large libraries."""
    if name not in KIND_NAMES:
        raise PackageError(f"A package's kind: expected one of {', '.join(KIND_NAMES)}, got {name[:50]!r}.")
    return import_module(f"{__name__}.{name}").PACKAGE_KIND
