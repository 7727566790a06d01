"""Why a transfer ended where it did, in the reader's language."""

from enum import StrEnum

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from payments.bank.matching.flags import Flag
from payments.bank.matching.verdict import Evidence, Reason


class Cause(StrEnum):
    """Reasons that lie in our own records, which the matcher does not see."""

    CHANGED = "changed"
    OTHER_SOURCE = "other_source"
    CONFIRMED = "confirmed"
    PERHAPS_CONFIRMED = "perhaps_confirmed"
    RULE = "rule"
    STAFF = "staff"


REASONS: dict[str, str | Promise] = {
    Reason.INN_AND_NUMBER: _("The purpose names the payer's own invoice."),
    Reason.INN_AND_AMOUNT: _("The payer had one open invoice of exactly this amount."),
    Reason.ACQUIRING_PAYOUT: _("This looks like a payout of card payments, which are booked already."),
    Reason.TRANSIT_ACCOUNT: _("It came through a bank's own account, so the INN may not be the payer's."),
    Reason.UNDONE_BEFORE: _("An earlier decision on this transfer was undone."),
    Reason.NO_INN: _("The bank gave no INN for the payer."),
    Reason.NOT_A_PAYMENT: _("The purpose speaks of a refund, a loan, a deposit or a penalty."),
    Reason.FOR_SOMEONE_ELSE: _("The payer seems to be paying for someone else."),
    Reason.UNCLEAR_PURPOSE: _("The purpose can be read in more than one way."),
    Reason.UNKNOWN_NUMBER: _("The purpose has a number that is none of our invoices."),
    Reason.AMBIGUOUS_NUMBER: _("The number fits several invoices."),
    Reason.ANOTHER_PAYERS_INVOICE: _("The invoice named belongs to a customer with another INN."),
    Reason.INVOICE_NOT_OPEN: _("The invoice named is no longer open."),
    Reason.OTHER_CURRENCY: _("The invoice named is in another currency."),
    Reason.OLDER_THAN_INVOICE: _("The transfer is older than the invoice."),
    Reason.DATE_DISAGREES: _("The date in the purpose points at another invoice."),
    Reason.UNCLEAR_SPLIT: _("It is not clear how to share the amount among the invoices."),
    Reason.SEVERAL_OF_THAT_AMOUNT: _("No invoice is named, and the payer has several of this amount."),
    Reason.TYPED_INN: _("No invoice is named, and the customer with this INN typed it themselves."),
    Reason.NONE_OF_THAT_AMOUNT: _("No invoice is named, and the payer has none of this amount."),
    Reason.NO_OPEN_INVOICES: _("There is no open invoice under this INN."),
    Cause.CHANGED: _("This payment order was imported before, with another purpose or date."),
    Cause.OTHER_SOURCE: _("A transfer like this one came from the other source: a file or the bank's API."),
    Cause.CONFIRMED: _("This transfer had been confirmed by hand."),
    Cause.PERHAPS_CONFIRMED: _("This may be money that was already confirmed by hand or imported."),
    Cause.RULE: _("An ignore rule covers it."),
    Cause.STAFF: _("Decided by staff."),
}

EVIDENCE: dict[str, str | Promise] = {
    Evidence.NUMBER_AND_INN: _("The number and the INN match."),
    Evidence.NUMBER_AND_AMOUNT: _("The number and the amount match, but the INN does not."),
    Evidence.INN_AND_AMOUNT: _("The INN and the amount match."),
    Evidence.INN_AND_SUM: _("The payer's oldest open invoices add up to the amount."),
    Evidence.INN_AND_TOTAL: _("The amount is the total of the payer's part-paid invoice."),
    Evidence.NAME_AND_AMOUNT: _("The name and the amount match."),
    Evidence.NUMBER: _("Only the number matches."),
    Evidence.SIMILAR_NUMBER: _("The INN matches, and the number is one slip away."),
    Evidence.INN: _("Only the INN matches."),
    Evidence.NAME: _("Only the name matches."),
}

FLAGS: dict[str, str | Promise] = {
    Flag.ACQUIRING: _("Acquiring payout"),
    Flag.TRANSIT: _("Through a bank's account"),
    Flag.INDIVIDUAL: _("From an individual: needs a 54-FZ receipt"),
}
