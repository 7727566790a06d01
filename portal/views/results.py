"""Where a payer lands after a gateway's page. Coming back proves nothing, so the gateway is asked."""

from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from billing.engine import prompt
from core import aftermath, clock
from core.phrases import show_money
from customers.batch import Account
from invoices.models import Invoice
from payments.attempts import pages
from payments.attempts.calls import PAGE_IN_DOUBT, PAGE_STAYS_OPEN
from payments.gateways.base import RELEASED
from payments.methods import cards
from payments.models import Attempt
from portal import wording
from portal.rendering import Link, notice, product_link, reading, return_address
from portal.views import sbp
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
    if sbp.is_time_to_ask(request):
        with aftermath.contained():
            pages.ask_now(attempt, clock.now())
        attempt = this.get()
    if attempt.state == Attempt.State.SUCCEEDED:
        if was_waiting and not attempt.invoice_id:
            prompt.answer(account.customer.id, clock.now())
        title, paragraphs = _success(reading(request, account.customer.id), attempt)
        again = _again(request) if attempt.is_binding and attempt.due_at else ""
        return notice(
            request, title, paragraphs, links=[*product_link(request), onward], tone="good", refresh=again
        )
    ways_on = [onward, *(product_link(request) if return_address(request) else [])]
    if attempt.state == Attempt.State.DECLINED:
        why = cards.why_declined(attempt.decline, by_sbp=attempt.by_sbp)
        reason = _("It did not go through: %(reason)s.") % {"reason": why}
        return notice(
            request,
            _("The bank declined") if attempt.by_sbp else _("The card was declined"),
            [reason, _("Nothing was charged.")],
            links=ways_on,
            tone="bad",
        )
    if not attempt.is_page and attempt.code in (PAGE_IN_DOUBT.code, PAGE_STAYS_OPEN.code):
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
    if sbp.awaits_payer(attempt, account.now):
        return sbp.offer(request, reading(request, account.customer.id), attempt, ways_on)
    return notice(
        request,
        _("Waiting for the bank"),
        [_("We have no confirmation yet. If you paid, do not pay again: we will email you when it arrives.")],
        links=ways_on,
        refresh=_again(request),
    )


def _again(request: HttpRequest) -> str:
    seen, again = len(request.GET.get("wait", "")), request.GET.copy()
    again["wait"] = "." * (seen + 1)
    again.pop(sbp.SHOWN, None)
    return f"?{again.urlencode()}" if seen < MOST_REFRESHES else ""


def _about_saving(account: Account, attempt: Attempt) -> list[str]:
    if attempt.is_binding and attempt.due_at:
        return [_("Your bank is still linking the account. Our letter will say whether it has.")]
    if attempt.code == "no_token":
        return [_("The way that you paid could not be saved, so it will not be charged again.")]
    card = cards.current(account)
    if card and card.is_account and attempt.consent_id and card.consent_id == attempt.consent_id:
        return [_("Your account %(bank)s is linked for later payments.") % {"bank": card.in_bank}]
    return []


def _success(account: Account, attempt: Attempt) -> tuple[str, list[str]]:
    if attempt.invoice_id:
        amount = show_money(attempt.amount, account.customer.currency)
        thanks = _("Thank you. We received %(amount)s.") % {"amount": amount}
        if account.get(Invoice, attempt.invoice_id).is_top_up:
            where = _(
                "It has been added to your balance, which pays your invoices before anything is charged."
            )
            return _("Balance topped up"), [thanks, where]
        return _("Payment received"), [thanks, *_about_saving(account, attempt)]
    for trial in states.live_subscriptions(account):
        if trial.plan_id == attempt.trial_plan_id:
            sentences = wording.standing(account, trial)
            if attempt.trial_extras.get("promo_code") and trial.collection == Collection.LINK:
                sentences.insert(
                    0,
                    _("The promo code ran out meanwhile, so your account will not be charged for this.")
                    if attempt.by_sbp
                    else _("The promo code ran out meanwhile, so your card will not be charged for this."),
                )
            return _("Your trial has started"), sentences
    return _("Account linked") if attempt.by_sbp else _("Card saved"), [
        _("We will write to you before each renewal.")
    ]
