"""The colours of figures, reports and the web view. All can be told apart with colour blindness."""

# Okabe and Ito's colours, without their yellow, which is faint on white.
CLUSTER_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
MARKERS = "osD^vPX*"
INK = "#222222"
GREY = "#8a8a8a"
MASKED = "#bdbdbd"

SEQUENTIAL = "viridis"
DIVERGING = "RdBu_r"
CYCLIC = "twilight"


def colour(index: int) -> str:
    return CLUSTER_COLOURS[index % len(CLUSTER_COLOURS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]
