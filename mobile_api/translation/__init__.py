"""Extracts the messages that surveyors and farmers read, and maintains their catalogues."""
