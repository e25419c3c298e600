"""The prediction flags that make a photo unusable. Every rule about such photos uses a set from this module."""

# What experts label a leaf photo that shows no vocabulary class. A leaf model learns these, and predicts them as flags.
LEAF_REJECTION_LABELS = ("disease_or_pest", "not_a_leaf")

LOW_QUALITY_FLAGS = frozenset({"blurred", "dark"})
UNUSABLE_LEAF_FLAGS = LOW_QUALITY_FLAGS.union(LEAF_REJECTION_LABELS)
UNUSABLE_PROFILE_FLAGS = frozenset({"not_a_pit"})

# An expert probably cannot assign a class to the photo either.
UNUSABLE_PHOTO_FLAGS = UNUSABLE_LEAF_FLAGS | UNUSABLE_PROFILE_FLAGS

# A leaf prediction names no class. An expert can label an out-of-distribution photo, but the model cannot.
INVALIDATING_LEAF_FLAGS = UNUSABLE_LEAF_FLAGS | {"unfamiliar"}

# The photo differs from the training data. A recognised disease or pest is a class that the model has learned.
DRIFT_FLAGS = (UNUSABLE_PHOTO_FLAGS - {"disease_or_pest"}) | {"unfamiliar"}
