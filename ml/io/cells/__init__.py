"""Parsers for the cells of tables: missing values, numbers, units, dates and coordinates."""
