"""The account statement of T-Bank Business (T-API). Written from its documentation; never run against it."""

import json
import uuid
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import httpx2

from core import money
from payments.bank.formats.remarks import Remark, Wording
from payments.bank.formats.statement import (
    Coverage,
    Statement,
    Transfer,
    clean_account,
    clean_inn,
    count_occurrences,
    currency_by_code,
    currency_of,
)

LIVE_URL = "https://business.tbank.ru/openapi"
PAGE_SIZE = 1000
MAX_PAGES = 200
_BANK_ZONE = ZoneInfo("Europe/Moscow")
_DAY = timedelta(days=1)
# The bank may rework a day's operations until 03:00, so the day is not whole before then.
_DAY_CLOSING = timedelta(hours=3)


class BankFailure(Exception):
    """No statement was fetched, not even in part. `needs_staff` means that trying again will not help."""

    def __init__(self, wording: Wording, **values: object) -> None:
        self.remark = Remark(wording, values)
        self.needs_staff = wording is not Wording.BANK_UNAVAILABLE
        super().__init__(str(self.remark))


@dataclass(frozen=True)
class StatementClient:
    token: str = field(repr=False)
    base_url: str = LIVE_URL
    extra_ca_file: str = ""  # PEM; trusted besides the usual roots, by this client alone
    timeout_seconds: float = 30

    def fetch(
        self,
        account: str,
        *,
        first_date: date,
        last_date: date,
        own_accounts: Collection[str],
        own_inn: str,
        now: datetime,
    ) -> Statement:
        """The confirmed operations of whole Moscow days, both ends included; or raise `BankFailure`.

        Ask again for the last few days on every poll: operations are confirmed late, and keys do not change.
        """
        account = clean_account(account)
        ours = {account, *map(clean_account, own_accounts)} - {""}
        query = {
            "accountNumber": account,
            "from": _midnight(first_date),
            "to": _midnight(last_date + _DAY),
            # Unconfirmed credits are not booked, but they show that their day is not whole yet.
            "operationStatus": "All",
            "limit": str(PAGE_SIZE),
        }
        complete = min(last_date, (now.astimezone(_BANK_ZONE) - _DAY_CLOSING).date() - _DAY)
        incoming = []
        counts: Counter[str] = Counter()
        try:
            for operation in self._operations(query):
                credit = _one_of(operation, "typeOfOperation", "credit", "debit") == "credit"
                status = _one_of(operation, "operationStatus", "transaction", "authorization")
                if status == "authorization":
                    if credit:
                        complete = min(complete, _bank_date(operation["operationDate"]) - _DAY)
                elif not credit:
                    counts["own" if _party_account(operation.get("receiver")) in ours else "outgoing"] += 1
                else:
                    transfer = _transfer(operation, account)
                    if transfer.payer_account in ours or (own_inn and transfer.payer_inn == own_inn):
                        counts["own"] += 1
                    elif transfer.amount:
                        incoming.append(transfer)
        except (ValueError, KeyError, TypeError, AttributeError, ArithmeticError) as error:
            # Skipping one operation could hide a debtor's money, so the whole poll fails.
            raise BankFailure(Wording.BANK_UNREADABLE, detail=self._safe(repr(error))) from error
        return Statement(
            coverage=(
                Coverage(account, first_date, last_date, complete if complete >= first_date else None),
            ),
            incoming=count_occurrences(incoming),
            own_money=counts["own"],
            outgoing=counts["outgoing"],
        )

    def _operations(self, query: dict[str, str]) -> list[dict[str, Any]]:
        # By id: an operation that arrives between two calls shifts the pages and repeats a row.
        operations = {}
        cursors = set()
        with self._connect() as http:
            for _ in range(MAX_PAGES):
                page = self._page(http, query)
                operations.update({each["operationId"]: each for each in page["operations"]})
                cursor = page.get("nextCursor")
                if not cursor:
                    return list(operations.values())
                if cursor in cursors:
                    break
                cursors.add(cursor)
                query = query | {"cursor": cursor}
        raise BankFailure(Wording.BANK_UNREADABLE, detail="its pages do not end; ask for a shorter period")

    def _connect(self) -> httpx2.Client:
        token = self.token.strip()
        if not (token and token.isascii() and token.isprintable()):
            raise BankFailure(Wording.BAD_BANK_SETTINGS, detail="the token is empty or has stray characters")
        try:
            trust = httpx2.create_ssl_context()
            if self.extra_ca_file:
                trust.load_verify_locations(cafile=self.extra_ca_file)
            return httpx2.Client(
                base_url=self.base_url,
                headers={"Authorization": f"Bearer {token}"},
                timeout=httpx2.Timeout(self.timeout_seconds, connect=min(self.timeout_seconds, 10)),
                verify=trust,
            )
        except (OSError, httpx2.InvalidURL) as error:
            raise BankFailure(Wording.BAD_BANK_SETTINGS, detail=f"{self.extra_ca_file} {error}") from error

    def _page(self, http: httpx2.Client, query: dict[str, str]) -> Any:
        try:
            reply = http.get("/api/v1/statement", params=query, headers={"X-Request-Id": str(uuid.uuid4())})
        except httpx2.HTTPError as error:
            raise BankFailure(Wording.BANK_UNAVAILABLE, detail=self._safe(repr(error))) from error
        status = reply.status_code
        if status in (401, 403):
            raise BankFailure(Wording.BANK_DENIED, status=status)
        if status == 429 or status >= 500:
            raise BankFailure(Wording.BANK_UNAVAILABLE, detail=f"HTTP {status}")
        if status != 200:
            raise BankFailure(Wording.BANK_REFUSED, status=status, detail=self._safe(reply.text))
        return json.loads(reply.content, parse_float=Decimal)

    def _safe(self, detail: str) -> str:
        return detail.replace(self.token.strip(), "[token]")[:300]


def _transfer(operation: dict[str, Any], account: str) -> Transfer:
    payer = operation.get("payer") or operation.get("counterParty") or {}
    currency = currency_of(account)
    sent_in = _text(operation, "operationCurrencyDigitalCode")
    amounts = (
        "accountAmount",
        "rubleAmount" if currency == "RUB" else "",
        "operationAmount" if not sent_in or currency_by_code(sent_in) == currency else "",
    )
    stated = next((operation[name] for name in amounts if operation.get(name) is not None), None)
    if stated is None or (amount := money.to_minor(Decimal(stated))) < 0:
        raise ValueError(f"operation {operation['operationId']} has no usable amount")
    posted = _bank_date(operation["operationDate"])
    return Transfer(
        account=account,
        amount=amount,
        currency=currency,
        posted_date=posted,
        document_date=_bank_date(operation["docDate"]) if operation.get("docDate") else posted,
        document_number=_text(operation, "documentNumber"),
        purpose=_text(operation, "payPurpose") or _text(operation, "description"),
        payer_name=_text(payer, "name"),
        payer_inn=clean_inn(_text(payer, "inn")),
        payer_kpp=_text(payer, "kpp"),
        payer_account=_party_account(payer) or _party_account(operation.get("counterParty")),
        payer_bik=_text(payer, "bicRu"),
        bank_id=_text(operation, "operationId"),
    )


def _one_of(operation: dict[str, Any], name: str, *known: str) -> str:
    value = _text(operation, name).lower()
    if value not in known:
        raise ValueError(f"{name} is {value!r}")
    return value


def _party_account(party: dict[str, Any] | None) -> str:
    return clean_account(_text(party, "acct") or _text(party, "account")) if party else ""


def _text(record: dict[str, Any], name: str) -> str:
    return " ".join(str(record.get(name) or "").replace("\0", "").split())


def _bank_date(instant: str) -> date:
    moment = datetime.fromisoformat(instant)
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(_BANK_ZONE).date()


def _midnight(day: date) -> str:
    return datetime.combine(day, time(), _BANK_ZONE).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
