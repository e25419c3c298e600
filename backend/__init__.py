"""The Django project. Its apps import downwards: see docs/architecture.md."""
