"""A method and a model added to pupiltune from outside."""
