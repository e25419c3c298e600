"""The synthetic survey of the demo campaign."""
