"""A campaign's own form: its answers and languages, the XLSForms that define it, and the XForms for ODK Collect."""
