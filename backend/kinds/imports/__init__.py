"""What the importers of all kinds share."""
