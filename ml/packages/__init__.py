"""Model packages: a trained model of any kind as one zip, which holds weights and a model card but no code."""
