"""A person's rights over their data: access and erasure."""
