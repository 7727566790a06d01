"""Who may use a promo code. A use is a concession that names the code."""

import time
from datetime import date
from uuid import UUID

from django.db import connection
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from core import counters
from core.phrases import phrase
from core.refusals import Refusal
from customers.batch import Account
from subscriptions import agreements, catalogue
from subscriptions.models import FOR_GOOD, Concession, Period, Plan, PromoCode, Reason, Status, Subscription

WRONG_GUESSES_AN_HOUR = 10

USED = phrase("subscription.promo_code", _("“%(plan)s”: promo code %(code)s applied."))


class BadPromoCode(Refusal):
    code = "bad_promo_code"


class TooManyGuesses(Refusal):
    code = "too_many_tries"
    message = _("Too many wrong promo codes. Please wait an hour before trying again.")


def find(account: Account, typed: str, plan: Plan) -> PromoCode:
    """The code, if this customer may use it on this plan now."""
    guesses = f"promo-guesses:{account.customer.id}:{_this_hour()}"
    if counters.add(guesses, 0, seconds=3600) >= WRONG_GUESSES_AN_HOUR:
        raise TooManyGuesses
    promo = PromoCode.objects.filter(code=PromoCode.spelled(typed)).first()
    if promo is None:
        counters.add(guesses, 1, seconds=3600)
        raise BadPromoCode(_("There is no such promo code."))
    plan_ids = _plan_ids(promo)
    if account.today > (promo.expires_on or date.max):
        raise BadPromoCode(_("This promo code has expired."))
    if (plan_ids and plan.id not in plan_ids) or promo.currency not in ("", plan.currency):
        raise BadPromoCode(_("This promo code is not for “%(plan)s”.") % {"plan": plan.name})
    if any(row.promo_code == promo.code and not row.withdrawn for row in account.rows(Concession)):
        raise BadPromoCode(_("This promo code has been used on this account already."))
    if promo.new_customers_only and not _is_new(account):
        raise BadPromoCode(_("This promo code is for new customers only."))
    _require_uses_left(account, promo)
    return promo


def claim(account: Account, typed: str, plan: Plan) -> PromoCode:
    """Like `find`, and nobody else can use the code until this transaction ends."""
    promo = find(account, typed, plan)
    # With no transaction this is a preview on a snapshot, which takes no use.
    if promo.max_uses and connection.in_atomic_block:
        promo = PromoCode.objects.select_for_update(no_key=True).get(pk=promo.pk)
        _require_uses_left(account, promo)
    return promo


def discount_of(promo: PromoCode) -> Concession:
    """Unsaved, and with no subscription or days yet."""
    return Concession(
        kind=Concession.Kind.DISCOUNT,
        percent=promo.percent or 0,
        amount=promo.amount or 0,
        periods=promo.periods or FOR_GOOD,
        promo_code=promo.code,
        plan_ids=_plan_ids(promo),
    )


def give(account: Account, subscription: Subscription, promo: PromoCode, start: date) -> None:
    discount = discount_of(promo)
    discount.subscription_id, discount.given_on, discount.starts_on = subscription.id, account.today, start
    account.add(discount)
    account.unsettled = True
    account.record(USED, plan=catalogue.plan(account, subscription.plan_id).name, code=promo.code)


def has_not_begun(subscription: Subscription) -> bool:
    """Whether it is still at its sign-up or trial, so that no code has taken anything off yet."""
    return subscription.status in (Status.PENDING, Status.TRIALING) or (
        subscription.status == Status.SUSPENDED and subscription.status_reason == Reason.TRIAL_ENDED
    )


def took_nothing_off(account: Account, ended: Subscription) -> bool:
    """Whether it has a code and ended with no period billed, as a trial does whose first charge is declined."""
    if not used_on(account, ended):
        return False
    account.find(Period, subscription_id=ended.id, superseded=False)
    return not agreements.periods(account, ended)


def give_back(account: Account, subscription: Subscription) -> None:
    """For a sign-up or a trial that was never paid."""
    for row in agreements.concessions(account, subscription):
        row.withdrawn = bool(row.promo_code)


def used_on(account: Account, subscription: Subscription) -> str:
    """The latest code that it has taken, if any."""
    codes = [row.promo_code for row in agreements.concessions(account, subscription) if row.promo_code]
    return codes[-1] if codes else ""


def any_on_offer(today: date) -> bool:
    return PromoCode.objects.exclude(expires_on__lt=today).exists()


def all_uses() -> QuerySet[Concession]:
    """What counts against a limit, and in reports. The use of a sign-up that lapsed does not."""
    return Concession.objects.filter(withdrawn=False).exclude(promo_code="")


def uses(code: str) -> int:
    return all_uses().filter(promo_code=code).count()


def _this_hour() -> int:
    return int(time.time()) // 3600


def _plan_ids(promo: PromoCode) -> list[UUID]:
    return list(promo.plans.values_list("pk", flat=True))


def _require_uses_left(account: Account, promo: PromoCode) -> None:
    unwritten = sum(row.promo_code == promo.code for row in account.batch.collector.added(Concession))
    # This customer has none, though one that was given back just now is still stored.
    others = all_uses().filter(promo_code=promo.code).exclude(customer_id=account.customer.id)
    if promo.max_uses and others.count() + unwritten >= promo.max_uses:
        raise BadPromoCode(_("This promo code has been used up."))


def _is_new(account: Account) -> bool:
    """Whether no subscription has got past its sign-up or trial."""
    for one in account.rows(Subscription):
        if has_not_begun(one):
            continue
        if (
            one.is_live
            or one.imported_plan_id
            or account.find(Period, subscription_id=one.id, superseded=False)
        ):
            return False
    return True
