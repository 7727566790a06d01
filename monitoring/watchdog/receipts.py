"""Whether fiscal receipts are issued, and add up to the money."""

from django.utils.translation import gettext_lazy as _

from monitoring.watchdog.checks import About, Moment, Trouble, among, select, watch
from payments.models import Receipt
from payments.models.receipts import PATIENCE, UNFINISHED


@watch(_("Fiscal receipts were not registered"), About.CUSTOMERS)
def receipts_failed(moment: Moment) -> Trouble | None:
    failed = Receipt.objects.filter(state=Receipt.State.FAILED)
    return among(failed, since="finished_at", naming="customer__external_id")


@watch(_("Fiscal receipts have not come"), About.CUSTOMERS)
def receipts_late(moment: Moment) -> Trouble | None:
    unfinished = Receipt.objects.filter(state__in=UNFINISHED, asked_at__lte=moment.now - PATIENCE)
    not_offset = Receipt.objects.filter(offset_at__lte=moment.now - PATIENCE)
    return among(unfinished, since="asked_at", naming="customer__external_id") or among(
        not_offset, since="offset_at", naming="customer__external_id"
    )


@watch(_("Fiscal receipts do not add up to their payments"))
def receipt_sums(moment: Moment) -> Trouble | None:
    query = """
        SELECT payment.id::text AS name, received_on AS due_on FROM payments_payment payment
        JOIN (
            SELECT
                payment_id,
                coalesce(sum(amount) FILTER (WHERE kind IN ('sale', 'advance')), 0) AS received,
                coalesce(sum(amount) FILTER (WHERE kind = 'refund'), 0) AS refunded,
                coalesce(sum(amount) FILTER (WHERE kind = 'offset'), 0) + sum(open_advance) AS advanced
            FROM payments_receipt WHERE state <> 'cancelled' GROUP BY payment_id
        ) receipts ON receipts.payment_id = payment.id
        LEFT JOIN (
            -- Money that was regained in a dispute is receipted under the payment that it first came with.
            SELECT coalesce(receipt.payment_id, outflow.payment_id) AS payment_id, sum(outflow.amount) AS amount
            FROM payments_outflow outflow
            LEFT JOIN payments_refund refund ON refund.outflow_id = outflow.id
            LEFT JOIN payments_receipt receipt ON receipt.refund_id = refund.id
            WHERE outflow.kind <> 'chargeback' GROUP BY 1
        ) outflows ON outflows.payment_id = payment.id
        -- Money that came back can be refunded again, but a sale is undone once.
        WHERE received <> payment.amount OR advanced > payment.amount
            OR refunded <> least(coalesce(outflows.amount, 0), received)
    """
    return select(query, moment)
