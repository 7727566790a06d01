"""The table of composers that delivery is given. Each composer lives in the app that owns its subject."""

from billing import balance_letters, subscription_letters
from dunning import kinds
from dunning.letters import daily, invoices, subscriptions
from invoices import paperwork
from invoices.acts import writing as acts
from notifications import email_change, portal_link
from notifications.outbox import Composer
from payments import account_statement
from payments import letters as payment_letters
from payments.refunds import letters as refund_letters

_EACH_ALONE: dict[str, Composer] = {
    **portal_link.COMPOSERS,
    **email_change.COMPOSERS,
    **subscription_letters.COMPOSERS,
    **balance_letters.COMPOSERS,
    **paperwork.COMPOSERS,
    **acts.COMPOSERS,
    **account_statement.COMPOSERS,
    **payment_letters.COMPOSERS,
    **refund_letters.COMPOSERS,
    kinds.INVOICE: invoices.announcement,
    kinds.UPCOMING: subscriptions.either(subscriptions.before_charge, invoices.announcement),
    kinds.OVERDUE: invoices.overdue,
    kinds.FINAL_WARNING: subscriptions.either(subscriptions.over_limits, invoices.overdue),
    kinds.GRACE_EXTENDED: subscriptions.either(subscriptions.access_opened, invoices.grace_extended),
    kinds.TRIAL_ENDING: invoices.trial_ending,
    kinds.SUSPENDED: subscriptions.suspended,
    kinds.TRIAL_ENDED: subscriptions.suspended,
    kinds.RETENTION_WARNING: subscriptions.before_cancellation,
    kinds.CARD_EXPIRING: subscriptions.card_expiring,
}
COMPOSERS = daily.one_a_day(_EACH_ALONE)
