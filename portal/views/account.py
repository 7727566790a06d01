"""The portal's home, and what belongs to the customer as a whole: the card, details and documents."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import translation
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from billing import pausing
from billing.engine import prompt
from core import clock
from core.phrases import phrase, show_date, show_money
from core.refusals import Refusal
from customers.batch import Account
from dunning import outlook
from dunning.letters import parts
from invoices import ledger, receivables
from invoices.acts import printing
from invoices.models import Act, Invoice
from notifications import email_change
from payments import registry, settlement
from payments.attempts import pages
from payments.methods import cards
from payments.models import Consent, Receipt
from portal import consents, languages, pricing, wording
from portal.forms import ConsentForm, DetailsForm
from portal.previews import FiguresChanged
from portal.rendering import acting, address, ask, back_home, done, download, posted, product_link, show
from portal.views import results
from portal.views.entrance import any_visit, full_visit
from subscriptions import agreements, catalogue, promo_codes, states
from subscriptions.models import Status, Subscription

INVOICES_A_PAGE = 12
DETAILS_CHANGED = phrase(
    "customer.details_changed", gettext_lazy("The customer changed their billing details.")
)


@any_visit
def home(request: HttpRequest, account: Account) -> HttpResponse:
    invoices = Invoice.objects.filter(customer=account.customer).select_related("receivable").order_by("-pk")
    shown = Paginator(invoices, INVOICES_A_PAGE).get_page(request.GET.get("page"))
    acts = Act.objects.filter(customer=account.customer).order_by("-issue_date", "-pk")
    acts_shown = Paginator(acts, INVOICES_A_PAGE).get_page(request.GET.get("acts"))
    card, credit = cards.current(account), settlement.credit(account)
    subscriptions = [
        s for s in account.rows(Subscription) if s.is_live or receivables.open_invoices(account, s)
    ]
    subscriptions = subscriptions or account.rows(Subscription)[-1:]
    context = {
        "customer": account.customer,
        "subscriptions": [_summary(account, subscription) for subscription in subscriptions],
        "may_subscribe": not states.live_subscriptions(account),
        "one_offs": _to_pay(
            [
                one
                for one in ledger.open_invoices(account)
                if one.is_debt and not (one.receivable.subscription_id or outlook.is_being_paid(account, one))
            ]
        ),
        "credit": show_money(credit, account.customer.currency) if credit else "",
        "card": card,
        "card_expires": f"{card.expires_on:%m/%y}" if card and card.expires_on else "",
        "card_trouble": cards.why_declined(card.stopped_by, by_sbp=card.is_account) if card else "",
        "card_expiring": wording.card_expiring(account),
        "links_accounts": pages.ways_to_pay(account.customer.currency, 0).sbp,
        "lacks_consent": consents.lacking(account),
        "may_add_one_offs": consents.may_add_one_offs(account),
        "takes_promo_codes": promo_codes.any_on_offer(account.today),
        "takes_cards": registry.name_for(account.customer.currency) is not None,
        "page": shown,
        "has_receipts": Receipt.objects.filter(customer=account.customer).exists(),
        "invoices": [(one, show_date(one.issue_date), show_money(one.total, one.currency)) for one in shown],
        "acts_page": acts_shown,
        "acts": [(one, show_date(one.issue_date), show_money(one.total, one.currency)) for one in acts_shown],
        "email_change": email_change.waiting(account),
        "product_link": product_link(request),
    }
    return show(request, "home", context)


def _summary(account: Account, subscription: Subscription) -> dict[str, Any]:
    held, unpaid = agreements.held(account, subscription), receivables.open_invoices(account, subscription)
    may_change = subscription.is_live and subscription.status != Status.SUSPENDED
    usage = wording.unbilled_usage(account, subscription)
    renews = may_change and not subscription.cancel_on
    payable = [one for one in unpaid if not outlook.is_being_paid(account, one)]
    seats = f"{_('Seats')}: {held.quantity}" if held.quantity > 1 else ""
    return {
        "subscription": subscription,
        "plan": held.plan.name,
        "badge": wording.badge(subscription),
        "terms": " · ".join(
            filter(None, [capfirst(pricing.price(held)), seats, wording.way_of_paying(account, subscription)])
        ),
        "trouble": [
            text
            for one in payable
            if one.is_debt and one.day_zero <= account.today
            for text in parts.card_trouble(account, one)
        ][:1],
        "parts": pricing.itemised(held) if held.add_ons else [],
        "discount": pricing.discount(account, subscription) if renews else [],
        "next": wording.what_next(account, subscription),
        "unpaid": _to_pay(payable),
        "usage": show_money(sum(one.unbilled for one in usage), held.plan.currency) if usage else "",
        "is_metered": bool(usage or (held.tariffs and subscription.is_live)),
        "may_return": subscription.status == Status.SUSPENDED and not unpaid,
        "may_change": may_change,
        "has_add_ons": may_change and bool(held.add_ons or pricing.public_add_ons(account, held.plan)),
        "may_pause": pausing.is_offered(account, subscription) and len(payable) == len(unpaid),
        "may_undo": bool(wording.waiting_change(account, subscription)),
        "is_free": outlook.is_free(account, subscription),
    }


def _to_pay(invoices: list[Invoice]) -> list[tuple[Invoice, str]]:
    return [(invoice, show_money(invoice.balance, invoice.currency)) for invoice in invoices]


def card_page(account: Account, consent: Consent, *, by_sbp: bool = False) -> HttpResponse:
    """Send a customer who has just agreed to the gateway, to save a card, or to their bank, to link an account."""
    back = f"{settings.BILLING_URL}/portal/card/{{attempt}}?customer={account.customer.id.hex}"
    return redirect(
        pages.open_page(account.customer.id, now=clock.now(), return_url=back, consent=consent, by_sbp=by_sbp)
    )


@any_visit
def save_card(request: HttpRequest, account: Account) -> HttpResponse:
    currency, covered = account.customer.currency, consents.covered_by_new_card(account)
    links_accounts = pages.ways_to_pay(currency, 0).sbp
    by_sbp = links_accounts and "sbp" in request.GET
    form = ConsentForm(posted(request), consents.draft(account, covered, by_sbp=by_sbp), required=True)
    if form.is_valid():
        return card_page(account, form.draft.given(request), by_sbp=by_sbp)
    form.recall(results.tried_before(request, account, Q(invoice=None)))
    paragraphs = [
        _("You will confirm it in your bank's app. Nothing is charged for that.")
        if by_sbp
        else _("You will enter the card on the bank's page. It may hold a small sum and release it at once."),
        *(
            _("It will not be charged for “%(plan)s”.")
            % {"plan": catalogue.plan(account, other.plan_id).name}
            for other in states.live_subscriptions(account)
            if other not in covered
        ),
    ]
    if (saved := cards.current(account)) and (by_sbp or saved.is_account):
        paragraphs.append(_("It takes the place of what is saved now: %(card)s.") % {"card": saved})
    if registry.offers_sbp(currency) and not links_accounts:
        paragraphs.append(_("An account can be linked through SBP only while you pay an invoice."))
    title = _("Replace the card") if saved and not saved.is_account else _("Add a card")
    return ask(
        request,
        _("Link an account through SBP") if by_sbp else title,
        _("Continue") if by_sbp else _("Go to the bank's page"),
        form=form,
        paragraphs=paragraphs,
        leave=back_home(account),
    )


@full_visit
def agree(request: HttpRequest, account: Account) -> HttpResponse:
    """To what the saved card is not charged for yet: new rates, one-offs, or anything if it came with no consent."""
    if not (consents.lacking(account) or consents.may_add_one_offs(account)):
        return redirect(address(account.customer.id, "home"))
    card, covered = cards.current(account), consents.covered_by_new_card(account)
    form = ConsentForm(posted(request), consents.draft(account, covered, new_card=False), required=True)
    if not form.is_valid():
        facts = [(_("SBP") if cards.has_account(account) else _("Card"), capfirst(str(card)))]
        return ask(
            request, _("Automatic charges"), _("Agree"), form=form, facts=facts, leave=back_home(account)
        )
    with acting(account) as account:
        if (saved := cards.current(account)) is None or saved != card:
            raise FiguresChanged
        saved.consent_id = account.add(form.draft.given(request)).id
        cards.use_for(account, form.draft.subscription_ids)
        consents.note_given(account, saved)
    prompt.answer(account.customer.id, clock.now())
    return done(back_home(account)[1], _("Thank you. Your consent is recorded."))


@any_visit
def card_result(request: HttpRequest, account: Account, attempt_id: UUID) -> HttpResponse:
    again = address(account.customer.id, "card")
    return results.result(
        request, account, attempt_id, scope=Q(invoice=None), onward=back_home(account), again=again
    )


@any_visit
def remove_card(request: HttpRequest, account: Account) -> HttpResponse:
    is_account, home = cards.has_account(account), back_home(account)[1]
    if request.method == "POST":
        with acting(account) as account:
            cards.remove(account)
        return done(home, _("The account is removed.") if is_account else _("The card is removed."))
    if cards.current(account) is None:
        return redirect(home)
    paragraphs = [_("We will make no new charges to it.")]
    if any(outlook.may_yet_be_charged(account, one) for one in account.rows(Subscription)):
        paragraphs.append(_("A payment that is already with the bank may still go through."))
    paragraphs += [
        _("This does not cancel “%(plan)s”. We will send a link for each payment.")
        % {"plan": states.plan_name(account, one)}
        for one in consents.paid_by_card(account)
        if not (one.cancel_on or outlook.is_free(account, one))
    ]
    if is_account:
        paragraphs.append(_("Your bank's app may still list the link, and you can remove it there too."))
    return ask(
        request,
        _("Remove the account?") if is_account else _("Remove the card?"),
        _("Remove the account") if is_account else _("Remove the card"),
        paragraphs=paragraphs,
        leave=back_home(account),
        dangerous=True,
    )


@full_visit
def details(request: HttpRequest, account: Account) -> HttpResponse:
    form = DetailsForm(posted(request), instance=account.customer)
    if form.is_valid():
        try:
            with acting(account) as locked:
                _change_details(locked, {name: form.cleaned_data[name] for name in form.changed_data})
        except Refusal as refusal:
            form.add_error("email", str(refusal))
        else:
            translation.activate(locked.customer.language)
            return languages.forget(done(back_home(account)[1], _("Your details are saved.")))
    notes = [
        _("Invoices already issued keep the details they have."),
        _("A new email address has to be confirmed: we will send a link to it."),
    ]
    return ask(
        request, _("Billing details"), _("Save"), form=form, paragraphs=notes, leave=back_home(account)
    )


def _change_details(account: Account, changed: dict[str, str]) -> None:
    if email := changed.pop("email", ""):
        email_change.ask(account, email)
    for name, value in changed.items():
        setattr(account.customer, name, value)
    if "inn" in changed:
        account.customer.inn_typed_by_customer = bool(changed["inn"])
    if changed:
        account.record(DETAILS_CHANGED)


@any_visit
def language(request: HttpRequest, account: Account) -> HttpResponse:
    """The switch, for a customer who is signed in: letters follow it too."""
    if request.method == "POST":
        with acting(account) as account:
            languages.save(account, request.POST.get("language"))
    then = request.POST.get("then", "")
    is_ours = then.startswith("/") and url_has_allowed_host_and_scheme(then, allowed_hosts=None)
    return languages.forget(redirect(then if is_ours else back_home(account)[1]))


@any_visit
def keep_email(request: HttpRequest, account: Account) -> HttpResponse:
    if request.method == "POST":
        with acting(account) as account:
            email_change.call_off(account)
        return done(back_home(account)[1], _("Your email address stays as it is."))
    return redirect(address(account.customer.id, "home"))


@any_visit
def act(request: HttpRequest, account: Account, act_id: UUID) -> HttpResponse:
    found = printing.find(act_id)
    if not found or found.customer_id != account.customer.id:
        raise Act.DoesNotExist
    return download(printing.pdf(found))
