# The admin shows UTC, while the map and the field app show local time, so each time names its zone.
DATETIME_FORMAT = "j M Y, H:i T"
