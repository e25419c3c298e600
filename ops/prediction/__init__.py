"""`spadework predict`, which runs a model package with no installation."""
