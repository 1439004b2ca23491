"""What the formats in JSON share."""

import json
from typing import Any

from ..core.errors import InputError
from .source import Source


class Document(dict[str, Any]):
    """A JSON object, in which a missing key is the user's error."""

    def __missing__(self, key: str) -> None:
        raise InputError(f"the JSON object has no key {key!r}")


def has_key(source: Source, key: str) -> bool:
    """Whether the text looks like a JSON object with this key, without parsing it."""
    return source.text.opening.startswith("{") and f'"{key}"' in source.text.content


def _document(pairs: list[tuple[str, object]]) -> Document:
    document = Document(pairs)
    if len(document) < len(pairs):
        raise InputError("a JSON object has one of its keys twice, so a value would be ignored")
    return document


def read_document(source: Source) -> Document:
    text = source.text
    try:
        document = json.loads(text.content, object_pairs_hook=_document)
    except json.JSONDecodeError as error:
        raise text.error(error.lineno, f"this is not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError) as error:
        raise text.error(None, str(error)) from None
    if not isinstance(document, Document):
        raise text.error(None, "expected one JSON object")
    return document
