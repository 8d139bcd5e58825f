"""The one error that users are meant to see."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

# The options whose keyword in Python is not their name with underscores.
KEYWORDS = {
    "branch": "branches",
    "disturbance": "disturbances",
    "form": "forms",
    "from": "start_from",
    "limit": "limits",
}
# A command that is quoted whole stays as it is. An option takes along a value that is not a plain word.
_OPTION = re.compile(r"`[^`]*`|drumloop \w+ [^.]*|(?<![^\s(])--([a-z][a-z-]*)( (?![a-z]+\b(?![.=/_]\S)))?")
_on_command_line = False


class InputError(ValueError):
    """Bad input. The message names the file, the field or row, and the mend.

    Messages are written with `--options`, and show a Python caller `keywords=` in their place.
    """

    def __str__(self) -> str:
        return for_caller(super().__str__())


class UnsuitedController(InputError):
    """This kind of controller cannot work on this kind of plant. The message is one line."""


def for_caller(text: str) -> str:
    def keyword(found: re.Match[str]) -> str:
        return f"{KEYWORDS.get(found[1], found[1]).replace('-', '_')}=" if found[1] else found[0]

    return text if _on_command_line else _OPTION.sub(keyword, text)


@contextmanager
def on_command_line() -> Iterator[None]:
    global _on_command_line
    _on_command_line = True
    try:
        yield
    finally:
        _on_command_line = False


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to a wrong one, or else lists them."""
    by_folded = {option.casefold(): option for option in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=3)
    if nearest:
        return f"Did you mean {' or '.join(repr(by_folded[match]) for match in nearest)}?"
    options = list(by_folded.values())
    return f"Choose from: {', '.join(options[:20])}{', ...' if len(options) > 20 else ''}."
