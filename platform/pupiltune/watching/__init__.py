"""Shows a study, running or finished, from its folder alone."""
