"""The colours of the report, and of the pictures that commands draw without it."""

# Okabe and Ito's colours, then Paul Tol's muted ones: both sets stay apart under colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
_COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", RED, "#332288", "#999933", "#f0e442", "#882255")
GREY, FAINT = "#8a94a0", "#e9ecf0"


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]
