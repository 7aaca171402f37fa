"""Small pieces of wording that messages and pages share."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def some(items: Iterable[str], most: int = 3) -> str:
    """List the first few items and count the rest."""
    listed = list(items)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def listing(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def plural(noun: str) -> str:
    """Return the plural of `noun`. A noun that ends in a single s is taken as plural already."""
    if noun.endswith(("ss", "x", "sh")) or (noun.endswith("ch") and not noun.endswith("epoch")):
        return f"{noun}es"
    if noun.endswith("y") and noun[-2:-1] not in "aeou":
        return f"{noun[:-1]}ies"
    return noun if noun.endswith("s") else f"{noun}s"


def singular(noun: str) -> str:
    forms = (noun.removesuffix("ies") + "y", noun.removesuffix("s"), noun.removesuffix("es"))
    fitting = [form for form in forms if form != noun and plural(form) == noun]
    return min(fitting, key=len, default=noun)


def sentence(text: str) -> str:
    return capitalized(text) + ("" if text.endswith((".", "?")) else ".")


def capitalized(text: str) -> str:
    """Return `text` with a capital first letter, unless it begins with a place like conf.py:12."""
    return text if re.match(r"\S+:\d", text) else text[:1].upper() + text[1:]


def joined(*parts: str) -> str:
    """Join the non-empty parts with commas."""
    return ", ".join(filter(None, parts))


def value_text(value: Any) -> str:
    """Format a parameter's value as a user types it to select a case: true, 64, relu, [128,64]."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return f"[{','.join(map(value_text, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}={value_text(item)}" for key, item in value.items()) + "}"
    return str(value)


def at_case(case: Mapping[str, Any]) -> str:
    """Return " at n=10", or nothing for a benchmark that has no sweep."""
    return f" at {case_text(case)}" if case else ""


def case_text(case: Mapping[str, Any], separator: str = ", ") -> str:
    return separator.join(f"{key}={value_text(value)}" for key, value in case.items())
