"""Small text helpers shared by the screen, the command line and the texts for the model."""

import json
import re
from collections.abc import Iterable

_BIDI_AND_BREAKS = "\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
_ACTIVE = re.compile(f"[\x00-\x08\x0b-\x1f\x7f-\x9f{_BIDI_AND_BREAKS}\ud800-\udfff]")
_ACTIVE_IN_JSON = re.compile(f"[\x7f-\x9f{_BIDI_AND_BREAKS}\ud800-\udfff]")


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def inert(text: str) -> str:
    """Swap whatever a terminal would act on for a visible sign, one character for one."""
    return _ACTIVE.sub(_picture, text)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "…"


def normal(text: str) -> str:
    """With single spaces. Both sides of every comparison pass through this."""
    return " ".join(text.split())


def one_line(text: str, limit: int = 200) -> str:
    return clip(normal(text.lstrip()[: limit * 8]), limit)


def utf8(text: str) -> bytes:
    """Logs can hold half a surrogate pair, which has no UTF-8 form; it is written as its escape."""
    return text.encode("utf-8", "backslashreplace")


def inert_json(text: str) -> str:
    """The same JSON value, with what a terminal would act on written as escapes."""
    return _ACTIVE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def to_json(value: object) -> str:
    return inert_json(json.dumps(value, ensure_ascii=False))


def age(seconds: float) -> str:
    units = ((86_400, "d"), (3600, "h"), (60, "m"))
    return next((f"{int(seconds // size)}{unit}" for size, unit in units if seconds >= size), "now")


def short(count: int | None) -> str:
    if count is None:
        return "?"
    if count < 1000:
        return str(count)
    if count < 999_500:
        return f"{count / 1000:.{1 if count < 99_950 else 0}f}k".replace(".0k", "k")
    return f"{count / 1e6:.2f}".rstrip("0").rstrip(".") + "M"


def dollars(usd: float) -> str:
    return f"${usd:,.{4 if 0 < usd < 0.1 else 2}f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The exact set as inclusive runs of consecutive numbers."""
    found: list[tuple[int, int]] = []
    for number in sorted(set(numbers)):
        if found and found[-1][1] == number - 1:
            found[-1] = (found[-1][0], number)
        else:
            found.append((number, number))
    return found


def show_runs(spans: list[tuple[int, int]], most: int | None = None) -> str:
    shown = [str(first) if first == last else f"{first}–{last}" for first, last in spans]
    if most is not None and len(shown) > most:
        return f"{', '.join(shown[:most])} +{len(shown) - most} more"
    return ", ".join(shown)
