"""What all figures share."""

from typing import Any

SIGNIFICANT = "#c2410c"
PLAIN = "#94a3b8"
INK = "#0f172a"
STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}


def short(label: object) -> str:
    text = str(label)
    return text if len(text) <= 24 else text[:23] + "…"
