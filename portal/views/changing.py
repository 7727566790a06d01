"""Changing what a subscription costs in the portal: its plan, seats, add-ons and promo code."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from billing import changes, settling
from core.addresses import sender_of
from core.phrases import show_date, show_money
from core.refusals import Refusal
from customers.batch import Account
from invoices.models import Invoice, InvoiceLine
from portal import previews, pricing, wording
from portal.forms import AddOnForm, ChangeForm, PromoCodeForm
from portal.previews import Preview
from portal.purchases import Change, CodeUse
from portal.rendering import Link, acting, address, ask, back_home, done, posted, recalled, show
from portal.views.entrance import full_visit
from portal.views.subscriptions import of_subscription
from subscriptions import agreements, catalogue, opening
from subscriptions.models import Plan, Subscription
from subscriptions.rating import Rate


@full_visit
@of_subscription
def change(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    held = agreements.held(account, subscription)
    plans = [
        Rate(plan, 1, held.price if plan == held.plan else plan.price)
        for plan in account.batch.shared(catalogue.load_plans).values()
        if plan == held.plan or _may_replace(plan, held.plan)
    ]
    form = ChangeForm(
        posted(request), sorted(plans, key=lambda one: (one.plan.nominal_days, one.price)), held
    )
    if form.is_valid():
        wanted = Change(subscription.id, **form.cleaned_data, ip_address=sender_of(request))
        leave = _back(account, "change", subscription)
        try:
            return previews.confirm(
                request,
                account,
                wanted.describe,
                wanted.act,
                fields=form.fields,
                leave=leave,
                outcome=_("The change is confirmed."),
            )
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    return ask(
        request,
        _("Change plan or seats"),
        _("See what it costs"),
        form=recalled(request, form),
        leave=back_home(account),
    )


@full_visit
@of_subscription
def undo_change(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    """One press is enough, unless the next period was paid for on the planned terms and now costs more."""
    home, outcome = back_home(account), _("The change is called off.")
    if request.method != "POST":
        return redirect(home[1])

    def act(account: Account) -> Invoice | None:
        return changes.undo(account, account.get(Subscription, subscription.id))

    def describe(account: Account) -> Preview:
        future, title = previews.rehearsal(account), _("Undo the change")
        if not (invoice := act(future)):
            return Preview(title, title)
        settling.settle(future)
        currency, lines = invoice.currency, future.find(InvoiceLine, invoice_id=invoice.id)
        facts = [(line.description, show_money(line.amount, currency)) for line in lines]
        if covered := invoice.total - invoice.balance:
            facts.append((_("From your balance"), show_money(-covered, currency)))
        sentences = [
            _("If the period was already paid for on the planned terms, the difference is invoiced.")
        ]
        if invoice.balance:
            due = {"amount": show_money(invoice.balance, currency), "date": show_date(invoice.day_zero)}
            sentences.append(_("%(amount)s is due on %(date)s.") % due)
        return Preview(title, title, sentences, facts)

    with acting(account) as locked:
        if is_free := not describe(locked).facts:
            act(locked)
    if is_free:
        return done(home[1], outcome)
    return previews.confirm(request, account, describe, act, leave=home, outcome=outcome)


@full_visit
@of_subscription
def add_ons(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    """One at a time, since raising one is for today and lowering another is for the next period."""
    opening.require_live(subscription)
    held, items = agreements.held(account, subscription), []
    for plan in dict.fromkeys(
        [*(one.plan for one in held.add_ons), *pricing.public_add_ons(account, held.plan)]
    ):
        count, is_posted = held.item(plan).quantity, request.POST.get("add_on") == plan.code
        data = request.POST.copy() if is_posted else None
        if data and "remove" in data:
            data["quantity"] = "0"
        form = AddOnForm(data, plan, count)
        if form.is_valid():
            wanted = Change(
                subscription.id, add_ons={plan: form.cleaned_data["quantity"]}, ip_address=sender_of(request)
            )
            fields, leave = (
                [*form.fields, *({"remove"} & set(request.POST))],
                _back(account, "add_ons", subscription),
            )
            try:
                return previews.confirm(
                    request,
                    account,
                    wanted.describe,
                    wanted.act,
                    fields=fields,
                    leave=leave,
                    outcome=_("The change is confirmed."),
                )
            except Refusal as refusal:
                form.add_error(None, str(refusal))
        if request.GET.get("add_on") == plan.code:
            recalled(request, form)
        price, with_it = pricing.add_on_price(held, plan), held.with_add_on(plan, count or 1)
        rates = pricing.usage_rates(account, with_it) if plan.usage else []
        items.append({"name": plan.name, "held": count, "price": price, "rates": rates, "form": form})
    context = {
        "title": _("Add-ons to “%(plan)s”") % {"plan": held.plan.name},
        "subscription": subscription,
        "waiting": wording.waiting_change(account, subscription),
        "items": items,
        "leave": back_home(account),
    }
    return show(request, "add_ons", context, 400 if request.method == "POST" else 200)


@full_visit
@of_subscription
def promo_code(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    form = PromoCodeForm(posted(request))
    if form.is_valid():
        wanted = CodeUse(subscription.id, form.cleaned_data["code"])
        leave = _back(account, "promo_code", subscription)
        try:
            return previews.confirm(
                request,
                account,
                wanted.describe,
                wanted.act,
                fields=form.fields,
                leave=leave,
                outcome=_("The promo code is accepted."),
            )
        except Refusal as refusal:
            form.add_error("code", str(refusal))
    return ask(
        request,
        _("Enter a promo code"),
        _("See what it gives"),
        form=recalled(request, form),
        leave=back_home(account),
    )


def _may_replace(plan: Plan, held: Plan) -> bool:
    """A plan of another group is another product."""
    is_other_product = bool(plan.group and held.group and plan.group != held.group)
    return plan.is_public and plan.currency == held.currency and not (plan.is_add_on or is_other_product)


def _back(account: Account, page: str, subscription: Subscription) -> Link:
    return _("Back"), address(account.customer.id, page, subscription.id)
