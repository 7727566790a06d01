"""The real settings, with the waits that the environment cannot shorten."""

from billing_project.settings import *  # noqa: F403
from billing_project.settings import BILLING_CHORES, BILLING_GATEWAYS

EMAIL_TIMEOUT = 2
# Or payers would be sent there while the others are in trouble.
del BILLING_GATEWAYS["sandbox"]


# These would never find work here, and beat fires every few seconds.
for _idle in ("old_api_answers", "bank_statements", "statement_task", "seller_details", "digest"):
    del BILLING_CHORES[_idle]
