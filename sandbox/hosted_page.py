"""The test gateway's own page, where a real gateway would ask for a card, or a bank's app would open."""

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, render
from django.utils import translation
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from core import clock
from core.phrases import show_money
from payments.gateways.base import Method, Purpose
from sandbox import gateway
from sandbox.models import TestPage

LATER_CHARGES = {
    "ok": _("They go through"),
    "insufficient_funds": _("Declined: not enough money"),
    "card_expired": _("Declined: the card has expired"),
    "permission_revoked": _("Declined: automatic payments turned off"),
    "slow_ok": _("They go through after ten minutes"),
    "gateway_down": _("The gateway is down"),
    "lost_reply": _("Money is taken, but the reply is lost"),
}


# It stands for another site and uses no cookie: the unguessable address is all that identifies the payer.
@csrf_exempt
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def pay(request: HttpRequest, token: str) -> HttpResponse:
    page = get_object_or_404(TestPage, token=token)
    order = page.order
    posted = request.method == "POST"
    outcome, later = request.POST.get("outcome", "ok"), request.POST.get("later", "ok")
    understood = outcome in ("ok", "slow_ok", "lost_reply", *gateway.DECLINES) and later in LATER_CHARGES
    if posted and understood:
        gateway.complete_page(token, outcome, later_outcomes=[later])
        return HttpResponseRedirect(order["return_url"] or request.path, status=303)
    with translation.override(order["language"]):
        context = {
            "order": order,
            "amount": show_money(order["amount"], order["currency"]),
            "by_sbp": order.get("method") == Method.SBP,
            "pays": page.purpose != Purpose.SAVE,
            "later_charges": LATER_CHARGES if page.purpose != Purpose.PAY else {},
            "outcome": page.outcome or ("expired" if clock.now() >= page.expires_at else ""),
            "misunderstood": posted,
        }
        return render(request, "sandbox/pay.html", context, status=400 if posted else 200)
