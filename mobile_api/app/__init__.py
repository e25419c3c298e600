"""The field app: plain ES modules in `files/`, with no build step."""
