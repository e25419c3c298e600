"""`spadework up`: installs, starts and supervises all the services of one machine."""
