"""Making JSON of what PyTorch writes, which escapes nothing in names and paths."""

import re

import msgspec

_CONTROLS_TO_SPACES = bytes.maketrans(bytes(range(32)), b" " * 32)
# An event's name can itself look like JSON, so only the key that always follows shows where it ends.
_NAME_WITH_QUOTES = re.compile(
    rb'("cat": *"[^"]*", *"name": *")((?:[^"]*+"(?!, *"pid":|ph":|cat":))+[^"]*+)(?=", *"pid":)'
)
_TEXT = rb'(?:[^"\\]++|\\.)*+'
_JSON_GOES_ON = rb' *+(?:[:}\]]|, *+(?:["{\[\d-]|true\b|false\b|null\b))'
# What is sound, and then the inside of a string that has a quote after which JSON cannot go on.
_STRING_WITH_QUOTES = re.compile(
    rb'((?:[^"]++|"%s"(?=%s))*+"?)((?:%s"(?!%s))*%s)("?(?: *:)?)'
    % (_TEXT, _JSON_GOES_ON, _TEXT, _JSON_GOES_ON, _TEXT)
)


def with_valid_literals(data: bytes) -> bytes:
    """Without the `inf` of an instant copy's bandwidth, lone backslashes and control characters."""
    data = re.sub(rb'":\s*-?(?:inf|nan|N/A|NaN|Infinity)(?=\s*[,}])', b'":null', data)
    data = re.sub(rb'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?', lambda found: found[0] if found[1] else b"\\\\", data)
    return data.translate(_CONTROLS_TO_SPACES)


def with_quotes_escaped(data: bytes) -> bytes:
    """For the result of `with_valid_literals`."""
    data = _NAME_WITH_QUOTES.sub(lambda found: found[1] + _escaped_name(found[2]), data)
    return _STRING_WITH_QUOTES.sub(_escaped_value, data)


def _escaped_name(text: bytes) -> bytes:
    """Unless its quotes are those of further keys."""
    try:
        msgspec.json.decode(b'{"name":"%s"}' % text, type=msgspec.Raw)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _escaped(text)
    return text


def _escaped_value(found: re.Match[bytes]) -> bytes:
    """A quote in a key is where a torn event runs into the next."""
    return found[0] if found[3].endswith(b":") else found[1] + _escaped(found[2]) + found[3]


def _escaped(text: bytes) -> bytes:
    return re.sub(rb'(\\.)|"', lambda found: found[1] or b'\\"', text)
