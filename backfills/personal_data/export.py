"""All that is stored about one customer, less whatever would let its reader charge a card or act as them."""

import json
import re
from datetime import datetime
from typing import Any
from uuid import UUID

from django.core.serializers.json import DjangoJSONEncoder

from backfills.personal_data.stored_rows import rows_about
from backfills.progress import Track, silently
from customers import locking
from customers.batch import Account
from payments import registry
from payments.methods import cards
from payments.models import Attempt, ImportedCharge, Payment

# By name, so that a new model's secrets stay out too. A callback's body can hold a card's token.
_SECRET_FIELD = re.compile(r"token|secret|encrypted|^(gateway_customer|body|hint.*|url|return_url)$")
_LINK = r"https?://[^\s\"'<>]+"
_WITHHELD = "[withheld]"


def collect(customer_id: UUID, *, now: datetime, track: Track = silently) -> dict[str, list[dict[str, Any]]]:
    """Rows by model. They are read under the customer's lock, so they agree with each other."""
    with locking.locked(customer_id, now=now, wake=False) as account:
        tokens = map(re.escape, _possible_tokens(account))
        secrets = re.compile("|".join([_LINK, *(rf"(?<![\w-]){token}(?![\w-])" for token in tokens)]))
        found = {}
        for model, rows in track(list(rows_about(account.customer).items()), "Reading"):
            names = [f.attname for f in model._meta.concrete_fields if not _SECRET_FIELD.search(f.name)]
            found[model._meta.label_lower] = _masked(list(rows.order_by("pk").values(*names)), secrets)
    return found


def as_json(rows: dict[str, list[dict[str, Any]]], *, now: datetime) -> bytes:
    document = {"exported_at": now, "amounts": "in minor units: kopecks, cents", "data": rows}
    return json.dumps(document, cls=DjangoJSONEncoder, ensure_ascii=False, indent=2).encode()


def _possible_tokens(account: Account) -> set[str]:
    """Some gateways use the id of the first payment as the card's token, and keep it after the card is removed."""
    card = cards.current(account)
    ids = [
        *Attempt.objects.filter(customer=account.customer.id).values_list("gateway", "reference"),
        *Payment.objects.filter(customer=account.customer.id).values_list("gateway", "external_id"),
        *ImportedCharge.objects.filter(customer=account.customer.id).values_list("gateway", "external_id"),
    ]
    hidden = {each for gateway, each in ids if registry.shown_id(gateway, each) != each}
    return hidden | ({card.for_gateway().token} if card and card.encrypted_token else set())


def _masked(value: Any, secrets: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, secrets) for item in value]
    return secrets.sub(_WITHHELD, value) if isinstance(value, str) else value
