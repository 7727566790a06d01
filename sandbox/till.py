"""The test gateway's cash register. It issues every receipt at once."""

from datetime import timedelta
from uuid import UUID
from zlib import crc32

from payments.gateways.base import Trace
from payments.gateways.receipts import ReceiptOrder, Till, fiscal_data
from payments.gateways.records import ReceiptResult, ReceiptState
from sandbox.models import TestReceipt

# The numbers of test drives begin so.
DRIVE = "9999000000000001"


class SandboxTill(Till):
    takes_outside_money = True
    delay = timedelta(0)

    def issue(self, order: ReceiptOrder) -> ReceiptResult:
        facts = {"order_key": order.order_key, "kind": order.kind, "amount": order.amount}
        return issued(TestReceipt.objects.get_or_create(key=order.key, defaults=facts)[0].id)

    def find(self, order: ReceiptOrder, trace: Trace) -> ReceiptResult:
        if order.is_attached:
            return issued(order.refund_id or order.payment_id)
        known = TestReceipt.objects.filter(key=order.key).first()
        return issued(known.id) if known else ReceiptResult(ReceiptState.NOT_FOUND)


def issued(receipt_id: UUID | str) -> ReceiptResult:
    sign = crc32(str(receipt_id).encode())
    return ReceiptResult(
        ReceiptState.ISSUED, str(receipt_id), fiscal_data=fiscal_data(DRIVE, sign % 99_999 + 1, sign)
    )
