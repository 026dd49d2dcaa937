"""The units and colours that panels share."""

from collections.abc import Mapping

Colours = Mapping[float | None, str]  # the colour from each value upwards

ANY_UNIT = "sishort"  # a number with an SI prefix
RATIO = "suffix:×"
AGO = "dateTimeFromNow"
WHEN = "dateTimeAsIso"
PLAIN: Colours = {None: "text"}
SLOWDOWN: Colours = {None: "green", 0.95: "text", 1.1: "orange", 1.5: "red"}
ANY_IS_BAD: Colours = {None: "green", 1: "red"}
ANY_IS_ODD: Colours = {None: "green", 1: "orange"}
