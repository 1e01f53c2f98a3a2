"""Plans: which runs a study asks for, and what it makes of their results."""
