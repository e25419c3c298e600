class PackageError(ValueError):
    """A package is invalid, unsafe or does not fit the campaign. The message is shown to the user."""
