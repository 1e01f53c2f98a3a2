"""Tasks: the form of labels, the losses and the scores."""
