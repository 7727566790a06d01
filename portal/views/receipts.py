"""The customer's fiscal receipts."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from core import clock
from core.phrases import show_date, show_money
from customers.batch import Account
from payments.models import Receipt
from portal.rendering import back_home, show
from portal.views.entrance import any_visit

RECEIPTS_A_PAGE = 20


@any_visit
def overview(request: HttpRequest, account: Account) -> HttpResponse:
    own = Receipt.objects.filter(customer=account.customer).exclude(state=Receipt.State.CANCELLED)
    shown = Paginator(own.order_by("-pk"), RECEIPTS_A_PAGE).get_page(request.GET.get("page"))
    currency = account.customer.currency
    context = {
        "title": _("Fiscal receipts"),
        "page": shown,
        "receipts": [
            (one, show_date(clock.day_of(one.created_at)), show_money(one.amount, currency)) for one in shown
        ],
        "has_offsets": any(one.kind == Receipt.Kind.OFFSET for one in shown),
        "leave": back_home(account),
    }
    return show(request, "receipts", context)
