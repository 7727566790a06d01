"""A customer's change of their own email address: confirmed from the new one, and announced to the old."""

from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.core import signing
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.phrases import phrase
from core.refusals import Refusal
from customers import links
from customers.batch import Account
from customers.models import EmailChange
from notifications.models import Message
from notifications.outbox import Composer, Letter, Skip, letter_kind, queue_letter, skip_reason

LIFETIME = timedelta(hours=24)
# The letter goes to whatever address is typed, so the form must be of no use for flooding a stranger.
MOST_IN_AN_HOUR = 5

CONFIRM_LETTER = letter_kind(
    "email_confirmation", gettext_lazy("confirmation of a new email address"), in_a_pause=True
)
ASKED_LETTER = letter_kind(
    "email_change_asked", gettext_lazy("a change of email address was asked for"), in_a_pause=True
)
CHANGED_LETTER = letter_kind("email_changed", gettext_lazy("the email address was changed"), in_a_pause=True)
NOT_WAITING = skip_reason(
    "email_change_closed", gettext_lazy("the change of address was not waiting any more")
)

ASKED = phrase("customer.email_asked", gettext_lazy("The customer asked to change their email to %(email)s."))
CHANGED = phrase(
    "customer.email_changed",
    gettext_lazy("The email was changed from %(old_email)s to %(email)s, and confirmed."),
)
CALLED_OFF = phrase("customer.email_kept", gettext_lazy("The change of email to %(email)s was called off."))

_SALT = "email change"


class TooManyChanges(Refusal):
    code = "too_many_tries"
    message = gettext_lazy("Too many tries. Please wait an hour before trying again.")


def waiting(account: Account) -> EmailChange | None:
    """The change that can still be confirmed. It falls once staff or the product take away an address that was a
    contact when it was asked for: the one who asked may be the one who was removed."""
    contacts = account.customer.contacts
    for change in account.rows(EmailChange):
        same_contacts = change.old_contacts[0] == contacts[0] and set(change.old_contacts) <= set(contacts)
        if change.closed_at is None and same_contacts and account.now < change.asked_at + LIFETIME:
            return change
    return None


def ask(account: Account, address: str) -> None:
    """It takes the place of any earlier request. Until it is confirmed, letters go where they went."""
    hour_ago = account.now - timedelta(hours=1)
    if account.customer.emailchanges.filter(asked_at__gt=hour_ago).count() >= MOST_IN_AN_HOUR:
        raise TooManyChanges
    _close_all(account)
    change = account.add(
        EmailChange(new_email=address, old_contacts=account.customer.contacts, asked_at=account.now)
    )
    account.record(ASKED, email=address)
    queue_letter(account, CONFIRM_LETTER, change.id)
    queue_letter(account, ASKED_LETTER, change.id)


def confirm(account: Account, change_id: UUID) -> None:
    """Does nothing unless this is the change that is waiting."""
    change, customer = waiting(account), account.customer
    if change is None or change.id != change_id:
        return
    account.record(CHANGED, old_email=customer.email, email=change.new_email)
    customer.email = change.new_email
    customer.extra_emails = [one for one in customer.extra_emails if one.lower() != change.new_email.lower()]
    _close_all(account)
    queue_letter(account, CHANGED_LETTER, change.id)


def call_off(account: Account) -> None:
    if change := waiting(account):
        account.record(CALLED_OFF, email=change.new_email)
    _close_all(account)


def read_token(token: str) -> EmailChange:
    """Raises `BadSignature` if it is not ours."""
    return EmailChange.objects.get(pk=signing.Signer(salt=_SALT).unsign(token))


def _close_all(account: Account) -> None:
    for change in account.rows(EmailChange):
        change.closed_at = change.closed_at or account.now


def _confirmation(account: Account, message: Message) -> Letter | Skip:
    change = waiting(account)
    if change is None or change.id != message.about:
        return NOT_WAITING
    token = signing.Signer(salt=_SALT).sign(change.id.hex)
    return Letter(
        _("Confirm your new email address"),
        [
            _("Confirm within 24 hours that invoices and letters about payments should go to %(email)s.")
            % {"email": change.new_email},
            _("If you did not ask for this change, you can ignore this letter."),
        ],
        # Under `/portal/enter/`, like every key that logs and read-only readers must not see.
        link=(_("Confirm the address"), f"{settings.BILLING_URL}/portal/enter/email/{token}"),
        to=[change.new_email],
        is_secret=True,
    )


def _asked(account: Account, message: Message) -> Letter | Skip:
    change = waiting(account)
    if change is None or change.id != message.about:
        return NOT_WAITING
    return Letter(
        _("A change of your email address was asked for"),
        [
            _(
                "We were asked to write to %(email)s instead of %(old_email)s, once the new address is confirmed."
            )
            % _addresses(change),
            _("If this is not what you want, keep the present address by the link below, and write to us."),
        ],
        link=(_("Manage the subscription"), links.letter_url(account.customer, account.now)),
    )


def _changed(account: Account, message: Message) -> Letter:
    change = account.get(EmailChange, message.about)
    return Letter(
        _("Your email address was changed"),
        [
            _("Invoices and letters about payments go to %(email)s instead of %(old_email)s from now on.")
            % _addresses(change),
            _("If this is not what you want, write to us at once."),
        ],
        to=change.old_contacts,
    )


def _addresses(change: EmailChange) -> dict[str, str]:
    return {"email": change.new_email, "old_email": change.old_contacts[0]}


COMPOSERS: dict[str, Composer] = {
    CONFIRM_LETTER: _confirmation,
    ASKED_LETTER: _asked,
    CHANGED_LETTER: _changed,
}
