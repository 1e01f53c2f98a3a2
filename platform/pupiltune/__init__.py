"""Search, ablate and train semi-supervised models."""
