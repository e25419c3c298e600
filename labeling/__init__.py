"""Expert review: the queue, a form for each kind, and the Label Studio integration."""
