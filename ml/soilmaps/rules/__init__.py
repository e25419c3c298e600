"""The text format of classification rules, which pedologists read and edit."""
