"""The placeholders of a `command`: {batch_size}, {python}, and {{this}} for literal braces."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..model.errors import UserError, unknown
from ..model.text import value_text

_PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_][\w-]*\})\}|\{([A-Za-z_][\w-]*)\}")


def filled(command: Sequence[str], values: Mapping[str, Any]) -> list[str]:
    def replacement(match: re.Match[str]) -> str:
        if match[2] and match[2] not in values:
            literal = f"For literal braces, write {{{match[0]}}}."
            raise UserError(f"{unknown('parameter', match[2], values)} {literal}")
        return match[1] or value_text(values[match[2]])

    return [_PLACEHOLDER.sub(replacement, argument) for argument in command]
