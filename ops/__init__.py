"""Installing, starting and stopping Spadework on one machine."""
