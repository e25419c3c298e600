"""The curators' interface to the other apps: the admin, commands, imports, exports, reports and privacy requests."""
