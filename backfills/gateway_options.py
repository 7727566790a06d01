"""What the commands that talk to gateways read from their command line."""

from collections.abc import Sequence
from pathlib import Path

from django.core.management.base import CommandError

from backfills.tables.sheets import Limits, split_workbook
from core.files import UnreadableFile, read_bytes, to_text
from payments import registry
from payments.attempts import order_keys


def chosen_gateways(names: Sequence[str]) -> list[str]:
    """All of them, if none is named."""
    if not registry.names():
        raise CommandError("No gateway is configured. Set BILLING_GATEWAYS.")
    if unknown := [name for name in names if name not in registry.names()]:
        raise CommandError(f"No gateway is called {unknown[0]!r}. There are: {', '.join(registry.names())}.")
    return list(names or registry.names())


def read_order_keys(path: Path) -> set[str]:
    """Whatever looks like an order's key in a text or XLSX file, in any column: cabinets lay them out differently."""
    limits = Limits()
    try:
        data = read_bytes(path, max_bytes=limits.bytes)
        if data.startswith(b"PK\x03\x04"):
            text = " ".join(str(line) for sheet in split_workbook(data, limits) for line in sheet.lines)
        else:
            text = to_text(data)
    except UnreadableFile as error:
        raise CommandError(f"{path}: {error} Save the list as XLSX or CSV.") from None
    if keys := set(order_keys.PATTERN.findall(text.lower())):
        return keys
    raise CommandError(f"{path} holds no order numbers. Export the list with that column.")
