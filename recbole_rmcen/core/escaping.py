"""Users' text, in a form that no terminal takes for a command."""

import json
import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


def printable(text: str) -> str:
    r"""Control characters, but for tabs and line feeds, are spelt out, as in \x1b."""
    return _CONTROLS.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def json_text(value: object) -> str:
    """JSON by itself escapes only the first 32 of them."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", _encode(value))
