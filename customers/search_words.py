"""The words by which staff find a customer, as PostgreSQL indexes them and as a query asks for them."""

import re
import unicodedata

from django.contrib.postgres.search import SearchQuery, SearchVectorField
from django.db.models import Func, TextField, Value
from django.db.models.functions import Cast, Lower, Replace

# A shorter word, such as "ООО", begins too many others to be looked up by its beginning.
SHORTEST_PREFIX = 4


# Keyword arguments here stay in alphabetical order, or makemigrations takes the index for a new one each time.
def _split(text: Func, separators: str) -> Func:
    folded = Replace(Lower(text), Value("ё"), Value("е"), output_field=TextField())
    parts = Func(folded, Value(separators), function="regexp_split_to_array", output_field=TextField())
    return _vector(parts)


def _vector(array: Func | str) -> Func:
    template = "array_to_tsvector(array_remove(%(expressions)s::text[], ''))"
    return Func(array, output_field=SearchVectorField(), template=template)


def _joined(*parts: Func | Value | str) -> Func:
    return Func(*parts, arg_joiner=" || ' ' || ", output_field=TextField(), template="(%(expressions)s)")


# An index may not call array_to_string, so the other contacts become text by way of a vector.
_CONTACTS = Cast(_vector("extra_emails"), TextField())
_DOMAIN = Func("email", output_field=TextField(), template="split_part(%(expressions)s, '@', 2)")
INDEXED = Func(
    _split(_joined("name"), r"\W+"),
    _split(_joined("inn", "external_id", "email", _DOMAIN, _CONTACTS), r"[\s']+"),
    function="tsvector_concat",
    output_field=SearchVectorField(),
)


class _Verbatim(SearchQuery):
    """PostgreSQL's parser would cut an address or an id into pieces."""

    template = "%(expressions)s::tsquery"


def query(typed: str) -> SearchQuery:
    """Matches the beginning of an INN, an id or an address, or else every word of a name."""
    text = unicodedata.normalize("NFC", typed).lower().replace("ё", "е").strip()
    words = [] if "@" in text else re.findall(r"\w+", text)
    whole = " & ".join(map(_term, re.findall(r"[^\s']+", text.removeprefix("@"))))
    choices = dict.fromkeys(filter(None, [whole, " & ".join(map(_term, words))]))
    return _Verbatim(" | ".join(choices))


def _term(word: str) -> str:
    escaped = word.replace("\\", "\\\\")
    return f"'{escaped}':*" if len(word) >= SHORTEST_PREFIX else f"'{escaped}'"
