"""Where a payer lands after a gateway's page. Coming back proves nothing, so the gateway is asked."""

from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from billing.engine import prompt
from core import aftermath, clock
from core.phrases import show_money
from customers.batch import Account
from dunning.letters import parts
from invoices import effects
from invoices.models import Invoice
from payments.attempts import pages
from payments.attempts.calls import PAGE_IN_DOUBT, PAGE_STAYS_OPEN
from payments.gateways.base import RELEASED
from payments.methods import cards
from payments.models import Attempt, Card
from portal import visits, wording
from portal.rendering import Link, manage, notice, product_link, reading, return_address, with_query
from portal.views import sbp
from subscriptions import states
from subscriptions.models import Collection

MOST_REFRESHES = 8
# In the address of a form: the attempt whose choices it starts from.
_TRIED = "tried"


def result(
    request: HttpRequest, account: Account, attempt_id: UUID, *, scope: Q, onward: Link, again: str = ""
) -> HttpResponse:
    """`scope` keeps a link from showing an attempt that is not its own. `again` is the form to try again on, if that
    is not `onward`."""
    this = Attempt.objects.filter(scope, pk=attempt_id, customer=account.customer)
    attempt = this.get()
    was_waiting = attempt.due_at is not None
    if sbp.is_time_to_ask(request):
        with aftermath.contained():
            pages.ask_now(attempt, clock.now())
        attempt = this.get()
    if attempt.state == Attempt.State.SUCCEEDED:
        # A callback may have brought the news first, and no worker has acted on it yet.
        is_due = (due_at := account.customer.next_action_at) is not None and due_at <= account.now
        if (was_waiting or is_due) and not attempt.invoice_id:
            prompt.answer(account.customer.id, clock.now())
            _send_first_charge(account, attempt)
        return _success(request, reading(request, account.customer.id), attempt, onward)
    ways_on = [onward, *(product_link(request) if return_address(request) else [])]
    if attempt.due_at is None and attempt.is_page:
        tried = {_TRIED: attempt.id, **({"sbp": 1} if attempt.by_sbp and again else {})}
        if again:
            ways_on.insert(0, (_("Try again"), with_query(again, **tried)))
        else:
            ways_on[0] = (onward[0], with_query(onward[1], **tried))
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
    if attempt.invoice_id:
        advice = _(
            "We have no confirmation yet. If you paid, do not pay again: we will email you when it arrives."
        )
    else:
        advice = _("We have no confirmation yet. Please check again in a minute.")
    return notice(
        request,
        _("Waiting for the bank"),
        [advice],
        links=[_check_again(request), *ways_on],
        refresh=_again(request),
    )


def tried_before(request: HttpRequest, account: Account, scope: Q) -> Attempt | None:
    """The page that failed, for a form to which its result has led back."""
    try:
        pk = UUID(request.GET.get(_TRIED, ""))
    except ValueError:
        return None
    return Attempt.objects.filter(scope, pk=pk, customer=account.customer).first()


@aftermath.contained()
def _send_first_charge(account: Account, page: Attempt) -> None:
    """If the day's scheduled charge was still to come, that is the one that the new card gets."""
    waiting = Attempt.objects.filter(customer=account.customer, state=Attempt.State.QUEUED)
    for charge in waiting.filter(card__saved_at__gte=page.created_at):
        pages.ask_now(charge, clock.now())


def _check_again(request: HttpRequest) -> Link:
    return _("Check again"), request.get_full_path()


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
    if not (card := _saved_by(account, attempt)):
        return []
    if card.is_account:
        return [_("Your account %(bank)s is linked for later payments.") % {"bank": card.in_bank}]
    return [_("Your card %(card)s is saved for later payments.") % {"card": card}]


def _saved_by(account: Account, attempt: Attempt) -> Card | None:
    card = cards.current(account)
    return card if card and attempt.consent_id and card.consent_id == attempt.consent_id else None


def _success(request: HttpRequest, account: Account, attempt: Attempt, onward: Link) -> HttpResponse:
    if not attempt.invoice_id:
        return _saved(request, account, attempt)
    invoice, ways_on = account.get(Invoice, attempt.invoice_id), [*product_link(request), onward]
    amount = show_money(attempt.amount, account.customer.currency)
    thanks = _("Thank you. We received %(amount)s.") % {"amount": amount}
    if invoice.is_top_up:
        where = _("It has been added to your balance, which pays your invoices before anything is charged.")
        return notice(request, _("Balance topped up"), [thanks, where], links=ways_on, tone="good")
    if visits.grant_for(request, account.customer):
        ways_on.insert(-1, manage(account))
    elif not product_link(request):
        ways_on.append((manage(account)[0], f"{invoice.pay_url}/sign-in"))
    paid = [invoice, *(account.get(Invoice, UUID(pk)) for pk in attempt.also_pays)]
    outcome = dict.fromkeys(sentence for one in paid for sentence in effects.of_paying(account, one))
    return notice(
        request,
        _("Payment received"),
        [thanks, *outcome, *_about_saving(account, attempt)],
        links=ways_on,
        tone="good",
        refresh=_again(request) if attempt.is_binding and attempt.due_at else "",
    )


def _saved(request: HttpRequest, account: Account, attempt: Attempt) -> HttpResponse:
    """A new card is charged at once for what is due, and that result matters more than the saving."""
    is_signed_in = bool(visits.grant_for(request, account.customer))
    ways_on = [*product_link(request), manage(account)]
    if attempt.is_binding and attempt.due_at:
        waiting = [_("Your bank is still linking the account.")]
        links = [_check_again(request), *ways_on]
        return notice(request, _("Waiting for the bank"), waiting, links=links, refresh=_again(request))
    card = cards.current(account)
    if card is None or card.saved_at < attempt.created_at:
        title = _("The account is not linked") if attempt.by_sbp else _("The card is not saved")
        return notice(request, title, [_("Nothing was charged.")], links=ways_on, tone="bad")
    title = _("Account linked") if card.is_account else _("Card saved")
    charges = list(Attempt.objects.filter(customer=account.customer, card=card).order_by("pk"))
    latest = {one.invoice_id: one for one in charges if one.invoice_id}
    unpaid = [(one, invoice) for pk, one in latest.items() if (invoice := account.get(Invoice, pk)).is_open]
    for charge, invoice in unpaid:
        if charge.state == Attempt.State.DECLINED:
            facts = parts.about(invoice)
            return notice(
                request,
                _("The account is linked, but the payment was declined")
                if card.is_account
                else _("The new card was declined"),
                [
                    cards.could_not_charge(card, charge.decline),
                    _("Invoice %(number)s (%(title)s) still has %(amount)s to pay.") % facts,
                ],
                links=[(_("Pay %(amount)s") % facts, invoice.pay_url), manage(account)],
                tone="bad",
            )
    sentences = []
    if paid := sum(one.amount for one in charges if one.state == Attempt.State.SUCCEEDED):
        amount = show_money(paid, account.customer.currency)
        sentences.append(_("Thank you. We received %(amount)s.") % {"amount": amount})
    live = states.live_subscriptions(account)
    trials = [one for one in live if one.plan_id == attempt.trial_plan_id]
    if trials:
        title = _("Your trial has started")
        if attempt.trial_extras.get("promo_code") and trials[0].collection == Collection.LINK:
            sentences.append(
                _("The promo code ran out meanwhile, so your account will not be charged for this.")
                if attempt.by_sbp
                else _("The promo code ran out meanwhile, so your card will not be charged for this.")
            )
    # A checkout link is for one plan, and says nothing of the customer's others.
    named = attempt.consent.subscription_ids[: None if is_signed_in else 1] if attempt.consent else []
    for one in trials or [one for one in live if one.id in named]:
        name = [f"{states.plan_name(account, one)}:"] if len(live) > 1 else []
        sentences.append(" ".join([*name, *wording.standing(account, one)]))
    if any(charge.is_unresolved_charge for charge, _invoice in unpaid):
        return notice(
            request, title, sentences, links=[_check_again(request), *ways_on], refresh=_again(request)
        )
    sentences = sentences or [_("Nothing was charged.")]
    return notice(request, title, sentences, links=ways_on, tone="" if unpaid else "good")
