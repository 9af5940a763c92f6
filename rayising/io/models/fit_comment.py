"""The end of a text file's first line, by which its model remembers that it was fitted."""

import re
from typing import Any

from rayising.core.model import FIT, FITTED_TO

_FAILED = "; FAILED ITS CHECK: "
_COMMENT = re.compile(rf"; fitted by ([\w-]+); (\d+) complete rows with checksum (\w+)(?:{_FAILED}(.*?))?[,\s]*$")


def fit_comment(info: dict[str, Any]) -> str:
    """The text for a model with this `info`, which is empty if it was not fitted."""
    if not (isinstance(info.get(FIT), dict) and isinstance(info.get(FITTED_TO), dict)):
        return ""
    rows = info[FITTED_TO]
    text = f"; fitted by {info[FIT]['method']}; {rows['n_samples']} complete rows with checksum {rows['checksum']}"
    if failure := info[FIT].get("failure"):
        text += _FAILED + re.sub(r'[,="\r\n]', "", failure)  # These would start a cell, an option or a line.
    return text


def fit_info(first_line: str) -> dict[str, Any]:
    """What that text, if the line has it, says for `model.info`."""
    if not (found := _COMMENT.search(first_line)):
        return {}
    method, n_samples, checksum, failure = found.groups()
    return {FIT: {"method": method, "failure": failure}, FITTED_TO: {"n_samples": int(n_samples), "checksum": checksum}}
