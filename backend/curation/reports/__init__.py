"""Tables and plots that describe a campaign and its models, for the admin and the terminal."""
