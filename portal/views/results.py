"""Where a payer lands after a gateway's page. Coming back proves nothing, so the gateway is asked."""

from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from billing.engine import prompt
from core import aftermath, clock
from core.phrases import show_money, term
from customers.batch import Account
from invoices.models import Invoice
from payments.attempts import pages
from payments.attempts.calls import PAGE_IN_DOUBT
from payments.gateways.base import RELEASED
from payments.models import Attempt
from portal import wording
from portal.rendering import Link, notice, product_link, reading, return_address
from subscriptions import states
from subscriptions.models import Collection

MOST_REFRESHES = 8


def result(
    request: HttpRequest, account: Account, attempt_id: UUID, *, scope: Q, onward: Link
) -> HttpResponse:
    """`scope` keeps a link from showing an attempt that is not its own."""
    this = Attempt.objects.filter(scope, pk=attempt_id, customer=account.customer)
    attempt = this.get()
    was_waiting = attempt.due_at is not None
    with aftermath.contained():
        pages.ask_now(attempt, clock.now())
    attempt = this.get()
    if attempt.state == Attempt.State.SUCCEEDED:
        if was_waiting and not attempt.invoice_id:
            prompt.answer(account.customer.id, clock.now())
        title, paragraphs = _success(reading(request, account.customer.id), attempt)
        return notice(request, title, paragraphs, links=[*product_link(request), onward], tone="good")
    ways_on = [onward, *(product_link(request) if return_address(request) else [])]
    if attempt.state == Attempt.State.DECLINED:
        reason = _("It did not go through: %(reason)s.") % {"reason": term("decline", attempt.decline)}
        return notice(
            request,
            _("The card was declined"),
            [reason, _("Nothing was charged.")],
            links=ways_on,
            tone="bad",
        )
    if attempt.code == PAGE_IN_DOUBT.code:
        # "Nothing was charged" could be untrue of the earlier page.
        raise pages.ChargeUnderWay
    if attempt.code == RELEASED:
        why = _("The invoice was paid or changed meanwhile, or the payment could not be completed.")
        return notice(
            request,
            _("This payment was not taken"),
            [why, _("The money has gone back to your card.")],
            links=ways_on,
        )
    if attempt.due_at is None:
        return notice(
            request, _("It was not completed"), [_("Nothing was charged.")], links=ways_on, tone="bad"
        )
    seen, again = len(request.GET.get("wait", "")), request.GET.copy()
    again["wait"] = "." * (seen + 1)
    return notice(
        request,
        _("Waiting for the bank"),
        [_("We have no confirmation yet. If you paid, do not pay again: we will email you when it arrives.")],
        links=ways_on,
        refresh=f"?{again.urlencode()}" if seen < MOST_REFRESHES else "",
    )


def _success(account: Account, attempt: Attempt) -> tuple[str, list[str]]:
    if attempt.invoice_id:
        amount = show_money(attempt.amount, account.customer.currency)
        thanks = _("Thank you. We received %(amount)s.") % {"amount": amount}
        if account.get(Invoice, attempt.invoice_id).is_top_up:
            where = _("It has been added to your balance, which pays your invoices before any card does.")
            return _("Balance topped up"), [thanks, where]
        return _("Payment received"), [thanks]
    for trial in states.live_subscriptions(account):
        if trial.plan_id == attempt.trial_plan_id:
            sentences = wording.standing(account, trial)
            if attempt.trial_extras.get("promo_code") and trial.collection == Collection.LINK:
                sentences.insert(
                    0, _("The promo code ran out meanwhile, so your card will not be charged for this.")
                )
            return _("Your trial has started"), sentences
    return _("Card saved"), [_("We will write to you before each renewal.")]
