"""The private Label Studio: its environment, installed from the lock file in this package, and its service."""
