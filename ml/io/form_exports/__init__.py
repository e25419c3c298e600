"""The exports of KoboToolbox and ODK Central, read as one table that any importer can map."""
