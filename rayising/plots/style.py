"""What all figures share."""

from typing import Any

SIGNIFICANT, PLAIN = "#c2410c", "#94a3b8"
STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}


def short(label: object) -> str:
    text = str(label)
    return text if len(text) <= 24 else text[:23] + "…"
