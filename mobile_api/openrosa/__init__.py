"""ODK Collect and KoboCollect: a form for each kind, and their submissions."""
