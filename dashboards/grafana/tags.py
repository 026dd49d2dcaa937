"""The tags by which a dashboard finds its annotations."""

import re

TAG = "kernelwatch"

# Grafana drops all that follows a tag's second colon, and keeps 100 characters of a value and 500 bytes of
# all tags. PromQL has no global replacement, so one match, which it can repeat, takes the colons out.
_PIECES = 9
SUBJECT_PATTERN = ":*([^:]{0,10})" * _PIECES + ".*"
SUBJECT_REPLACEMENT = "".join(f"${piece + 1}" for piece in range(_PIECES))


def tag(key: str, value: str) -> str:
    """As Grafana would keep it."""
    kept = value.partition(":")[0].encode()[:90].decode(errors="ignore")
    return f"{key}:{kept.strip()}".removesuffix(":")


def subject_tag(label: str) -> str:
    return tag("subject", re.sub(SUBJECT_PATTERN, lambda match: "".join(match.groups()), label, count=1))
