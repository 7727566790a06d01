"""Fiscal receipts under 54-FZ: one set of settings, spelled in each Russian gateway's own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from core.money import to_decimal, to_text
from payments.gateways.base import ReceiptLine
from payments.gateways.connection import Json

_NAME_LENGTH = 128
# The names are T-Bank's. YooKassa counts tax systems from 1; the other numbers are CloudPayments'.
_TAX_SYSTEMS = {"osn": 0, "usn_income": 1, "usn_income_outcome": 2, "esn": 4, "patent": 5}
_MODES = {"full_prepayment": 1, "full_payment": 4}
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
    payment_subject: str = "service"
    ffd: str = "1.05"
    # The site where the sale is made. By default it is this installation.
    place: str = ""
    # The gateway's own code for one of our VAT rates, where the built-in one proves wrong.
    vat_codes: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        choices = {
            "tax_system": list(_TAX_SYSTEMS),
            "payment_mode": list(_MODES),
            "payment_subject": list(_SUBJECTS),
            "ffd": ["1.05", "1.2"],
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"receipts.{name} must be one of these strings: {', '.join(allowed)}.")

    def for_yookassa(self, email: str, lines: Sequence[ReceiptLine], currency: str) -> Json:
        items = [
            {
                "description": line.description[:_NAME_LENGTH],
                "quantity": 1,
                "measure": "piece",
                "amount": {"value": to_text(line.amount), "currency": currency},
                "vat_code": self.vat_codes.get(line.vat_rate, _YOOKASSA_VAT[self._rate(line)]),
                "payment_mode": self.payment_mode,
                "payment_subject": self.payment_subject,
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
                "Tax": self.vat_codes.get(
                    line.vat_rate, "none" if line.vat_rate == "none" else f"vat{self._rate(line)}"
                ),
                "PaymentMethod": self.payment_mode,
                "PaymentObject": self.payment_subject,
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
                "vat": self.vat_codes.get(
                    line.vat_rate, None if line.vat_rate == "none" else int(self._rate(line))
                ),
                "method": _MODES[self.payment_mode],
                "object": _SUBJECTS[self.payment_subject],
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

    def _rate(self, line: ReceiptLine) -> str:
        if self.payment_mode == "full_prepayment":
            return _COMPUTED_RATES.get(line.vat_rate, line.vat_rate)
        return line.vat_rate
