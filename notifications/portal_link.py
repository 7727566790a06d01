"""The letter that lets a customer into their portal."""

from datetime import timedelta

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from customers import links
from customers.batch import Account
from notifications.models import Message
from notifications.outbox import Composer, Letter, letter_kind, queue_letter

KIND = letter_kind("portal_link", gettext_lazy("sign-in link"))


def request(account: Account) -> None:
    """Anyone can ask for it, so a customer gets one a minute and five an hour at most."""
    hour_ago = account.now - timedelta(hours=1)
    if Message.objects.filter(customer=account.customer, kind=KIND, queued_at__gt=hour_ago).count() < 5:
        queue_letter(account, KIND, account.customer.id, occasion=int(account.now.timestamp()) // 60)


def compose(account: Account, message: Message) -> Letter:
    minutes = int(links.SHORT_LIVED.total_seconds()) // 60
    return Letter(
        _("Your link to manage your subscription"),
        [
            _("This link works for %(minutes)s minutes.") % {"minutes": minutes},
            _("If you did not ask for it, you can ignore this letter."),
        ],
        link=(_("Manage the subscription"), links.portal_url(account.customer.id, account.now)),
    )


COMPOSERS: dict[str, Composer] = {KIND: compose}
