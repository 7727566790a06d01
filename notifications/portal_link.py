"""The letter that lets a customer into their portal."""

from datetime import timedelta

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from customers import links
from customers.batch import Account
from notifications.models import Message
from notifications.outbox import Composer, Letter, Skip, letter_kind, queue_letter, skip_reason

KIND = letter_kind("portal_link", gettext_lazy("sign-in link"), in_a_pause=True)
NOT_A_CONTACT = skip_reason("not_a_contact", gettext_lazy("the address was taken off the billing contacts"))
MOST_IN_AN_HOUR = 5


def request(account: Account, address: str = "") -> None:
    """Send a link to one billing contact or, with no address, to all.

    Anyone can ask, so there is one a minute and five an hour at most. Each contact has a count of their own, or
    asking in one contact's name would lock the others out.
    """
    reader = f"to-{links.mark(address) if address else 'all'}"
    recent = Message.objects.filter(
        customer=account.customer,
        kind=KIND,
        key__contains=reader,
        queued_at__gt=account.now - timedelta(hours=1),
    )
    if recent.count() < MOST_IN_AN_HOUR:
        minute = int(account.now.timestamp()) // 60
        # A change of contacts may have ended the link that was sent a moment ago.
        contacts = links.mark(" ".join(account.customer.contacts))
        queue_letter(account, KIND, account.customer.id, occasion=f"{minute}-{contacts}-{reader}")


def compose(account: Account, message: Message) -> Letter | Skip:
    reader = message.key.partition("-to-")[2].partition("/")[0]
    to = [address for address in account.customer.contacts if reader in ("", "all", links.mark(address))]
    if not to:
        return NOT_A_CONTACT
    minutes = int(links.SHORT_LIVED.total_seconds()) // 60
    return Letter(
        _("Your link to manage your subscription"),
        [
            _("This link works for %(minutes)s minutes.") % {"minutes": minutes},
            _("If you did not ask for it, you can ignore this letter."),
        ],
        link=(_("Manage the subscription"), links.portal_url(account.customer.id, account.now, to)),
        to=to,
        is_secret=True,
    )


COMPOSERS: dict[str, Composer] = {KIND: compose}
