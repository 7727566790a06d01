"""Fiscal receipts under 54-FZ: what the engine asks of a till, and one set of settings in each gateway's spelling."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from urllib.parse import urlsplit

from core.money import to_decimal, to_text
from payments.gateways.base import Mode, ReceiptLine, Trace
from payments.gateways.connection import Json
from payments.gateways.options import construct
from payments.gateways.records import ReceiptResult

_NAME_LENGTH = 128
# The names are T-Bank's. YooKassa counts tax systems from 1; the other numbers are CloudPayments'.
_TAX_SYSTEMS = {"osn": 0, "usn_income": 1, "usn_income_outcome": 2, "esn": 4, "patent": 5}
_MODES = {"full_prepayment": 1, "advance": 3, "full_payment": 4}
_SUBJECTS = {"commodity": 1, "job": 3, "service": 4, "intellectual_activity": 9, "payment": 10, "another": 13}
# A prepayment shows VAT at the computed rate: 22/122 in place of 22%.
_COMPUTED_RATES = {"5": "105", "7": "107", "10": "110", "20": "120", "22": "122"}
_YOOKASSA_VAT = {
    "none": 1,
    "0": 2,
    "10": 3,
    "20": 4,
    "110": 5,
    "120": 6,
    "5": 7,
    "7": 8,
    "105": 9,
    "107": 10,
    "22": 11,
    "122": 12,
}


def json_number(minor: int) -> float:
    """JSON has no decimals, but a float prints any amount of up to 15 digits exactly."""
    return float(to_decimal(minor))


@dataclass(frozen=True)
class Receipts:
    tax_system: str
    payment_mode: str = "full_payment"
    top_up_mode: str = "advance"
    payment_subject: str = "service"
    ffd: str = "1.05"
    # The site where the sale is made. By default it is this installation.
    place: str = ""
    # Whether individuals' bank transfers get their receipts here, at a till that can issue them.
    transfers: bool = True
    # The gateway's own code for one of our VAT rates, where the built-in one proves wrong.
    vat_codes: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        choices = {
            "tax_system": list(_TAX_SYSTEMS),
            "payment_mode": ["full_prepayment", "full_payment"],
            "top_up_mode": ["advance", "full_prepayment"],
            "payment_subject": list(_SUBJECTS),
            "ffd": ["1.05", "1.2"],
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"receipts.{name} must be one of these strings: {', '.join(allowed)}.")
        if not isinstance(self.transfers, bool):
            raise ValueError("receipts.transfers must be true or false, without quotes.")

    def for_yookassa(self, email: str, lines: Sequence[ReceiptLine], currency: str) -> Json:
        items = [
            {
                "description": line.description[:_NAME_LENGTH],
                "quantity": 1,
                "measure": "piece",
                "amount": {"value": to_text(line.amount), "currency": currency},
                "vat_code": self._own_code(line, _YOOKASSA_VAT[self._rate(line)]),
                "payment_mode": self._mode(line),
                "payment_subject": self._subject(line),
            }
            for line in lines
        ]
        return {
            "customer": {"email": email},
            "items": items,
            "tax_system_code": _TAX_SYSTEMS[self.tax_system] + 1,
        }

    def for_tbank(self, email: str, lines: Sequence[ReceiptLine]) -> Json:
        is_new_format = self.ffd == "1.2"
        items = [
            {
                "Name": line.description[:_NAME_LENGTH],
                "Price": line.amount,
                "Quantity": 1,
                "Amount": line.amount,
                "Tax": self._own_code(line, "none" if line.vat_rate == "none" else f"vat{self._rate(line)}"),
                "PaymentMethod": self._mode(line),
                "PaymentObject": self._subject(line),
                **({"MeasurementUnit": "шт"} if is_new_format else {}),
            }
            for line in lines
        ]
        version = {"FfdVersion": self.ffd} if is_new_format else {}
        return {**version, "Taxation": self.tax_system, "Email": email, "Items": items}

    def for_cloudpayments(self, email: str, lines: Sequence[ReceiptLine], callback_url: str) -> Json:
        unit = {"unitCode": 0} if self.ffd == "1.2" else {"measurementUnit": "шт"}
        items = [
            {
                "label": line.description[:_NAME_LENGTH],
                "price": json_number(line.amount),
                "quantity": 1,
                "amount": json_number(line.amount),
                "vat": self._own_code(line, None if line.vat_rate == "none" else int(self._rate(line))),
                "method": _MODES[self._mode(line)],
                "object": _SUBJECTS[self._subject(line)],
                **unit,
            }
            for line in lines
        ]
        return {
            "Items": items,
            "taxationSystem": _TAX_SYSTEMS[self.tax_system],
            "email": email,
            "isInternetPayment": True,
            "calculationPlace": self.place or urlsplit(callback_url).hostname,
            "amounts": {"electronic": json_number(sum(line.amount for line in lines))},
        }

    def _mode(self, line: ReceiptLine) -> str:
        return self.top_up_mode if line.mode == Mode.ADVANCE else line.mode or self.payment_mode

    def _subject(self, line: ReceiptLine) -> str:
        """What an advance will buy is not known yet."""
        return "payment" if line.mode == Mode.ADVANCE else self.payment_subject

    def _own_code(self, line: ReceiptLine, built_in: object) -> object:
        """A rate's replacement is for the mode that the settings name. 22% and 22/122 have different codes."""
        is_other_form = (self._mode(line) == Mode.FULL_PAYMENT) != (self.payment_mode == Mode.FULL_PAYMENT)
        if is_other_form and line.vat_rate in _COMPUTED_RATES:
            return built_in
        return self.vat_codes.get(line.vat_rate, built_in)

    def _rate(self, line: ReceiptLine) -> str:
        if self._mode(line) != Mode.FULL_PAYMENT:
            return _COMPUTED_RATES.get(line.vat_rate, line.vat_rate)
        return line.vat_rate


def read_settings(option: object) -> Receipts | None:
    if option is None or option is False:
        return None
    if not isinstance(option, Mapping):
        raise ValueError("The option `receipts` must be an object of settings, or false.")
    return construct(Receipts, option)


class Kind(StrEnum):
    SALE = "sale"
    ADVANCE = "advance"
    # It says what an advance or a prepayment has bought. No money moves.
    OFFSET = "offset"
    REFUND = "refund"


@dataclass(frozen=True)
class ReceiptOrder:
    key: str  # the idempotency key
    order_key: str  # shared by all receipts of a payment, and named by their callbacks
    kind: str
    email: str
    lines: tuple[ReceiptLine, ...]
    payment_id: str = field(repr=False)  # empty for money that did not come through this gateway
    refund_id: str = ""
    # It went with the charge or the refund, so it is only asked about.
    is_attached: bool = False
    others: frozenset[str] = frozenset()  # the ids of the payment's other receipts
    seller_inn: str = ""
    callback_url: str = ""

    @property
    def amount(self) -> int:
        return sum(line.amount for line in self.lines)


class Till(ABC):
    """A gateway's cash register. It is called from many threads, and reports trouble in its results."""

    # Whether it can issue a receipt for money that did not come through its gateway.
    takes_outside_money = False
    # Whether a refund of a whole payment takes no lines, and undoes its first receipt as that was issued.
    mirrors_full_refunds = False
    # Whether `find` can tell that a receipt never came, so that asking first needs no person.
    lists_receipts = False
    # How long after its payment an attached receipt is first asked about.
    delay = timedelta(minutes=1)

    def __init__(self, settings: Receipts) -> None:
        self.settings = settings

    def can_issue(self, order: ReceiptOrder) -> bool:
        return True

    @abstractmethod
    def issue(self, order: ReceiptOrder) -> ReceiptResult:
        """Send one on its own. Repeat it only straight after a NOT_FOUND."""

    @abstractmethod
    def find(self, order: ReceiptOrder, trace: Trace) -> ReceiptResult:
        """Find out what became of one, without issuing anything."""


def fiscal_data(drive: object, document: object, sign: object) -> str:
    """As a receipt prints them, whatever the reader's language."""
    return f"ФН {drive} ФД {document} ФП {sign}"[:100] if drive and document and sign else ""
