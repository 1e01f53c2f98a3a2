"""The clinical score: a blinded sheet of boxes for people to rate, and the tables of their ratings."""
