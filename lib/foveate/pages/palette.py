"""The colours that the annotated video and the pages share."""

CONFIRMED = "#4ade80"
TENTATIVE = "#cbd5e1"
FAINTEST_SHOWN = 0.3
"""A tentative track with a lower score is not drawn. There are many, and they would hide the picture."""
OTHER_REASON = "#e2e8f0"
REASONS = {
    "motion": "#fb923c",
    "track": "#38bdf8",
    "survey": "#a78bfa",
    "saliency": "#facc15",
    "edge": "#2dd4bf",
    "confirm": "#f472b6",
    "fovea": "#f87171",
}
"""By a look's `why`."""
