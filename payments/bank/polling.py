"""The chore that asks T-Bank for statements. It does nothing until `BILLING_BANK_TOKEN` is set."""

from datetime import datetime, timedelta

from django.conf import settings
from django.utils.translation import gettext_lazy as _

from core.phrases import phrase
from customers import staff_tasks
from customers.batch import SYSTEM, Batch
from customers.models import BankAccount, Seller
from payments.bank import coverage, importing
from payments.bank.formats import tbank
from payments.models.bank import BankPoll, BankStatement

REFUSED = phrase("bank.poll_refused", _("The bank gives no statement for account %(account)s. %(error)s"))
TBANK_BIK = "044525974"
# Operations are confirmed late, so each poll reads these days again.
OVERLAP = timedelta(days=3)


class PollFailed(Exception):
    pass


def poll(now: datetime) -> int:
    """Returns the number of new transfers. It raises for as long as an account's last poll has failed, also
    between polls: a run that returned would clear the error from the chore's heartbeat."""
    token = settings.BILLING_BANK_TOKEN
    if not token:
        return 0
    client = tbank.StatementClient(
        token,
        base_url=settings.BILLING_BANK_URL or tbank.LIVE_URL,
        extra_ca_file=settings.BILLING_BANK_CA_FILE,
    )
    biks = dict(BankAccount.objects.values_list("number", "bik"))
    accounts = settings.BILLING_BANK_ACCOUNTS or [n for n in biks if biks[n] == TBANK_BIK]
    if not accounts or set(accounts) - biks.keys():
        raise PollFailed("BILLING_BANK_ACCOUNTS must name the seller's accounts at T-Bank.")
    interval = timedelta(minutes=settings.BILLING_BANK_POLL_MINUTES)
    recent = BankPoll.objects.filter(tried_at__gt=now - interval, tried_at__lte=now).in_bulk()
    new = sum(
        _poll_account(client, account, list(biks), now) for account in accounts if account not in recent
    )
    if failed := BankPoll.objects.filter(account__in=accounts).exclude(error=""):
        raise PollFailed("\n".join(f"{each.account}: {each.error}" for each in failed))
    return new


def _poll_account(client: tbank.StatementClient, account: str, own_accounts: list[str], now: datetime) -> int:
    since = coverage.by_account().get(account) or coverage.awaited_since() or now.date()
    try:
        read = client.fetch(
            account,
            first_date=min(since, now.date()) - OVERLAP,
            last_date=now.date(),
            own_accounts=own_accounts,
            own_inn=Seller.load().inn,
            now=now,
        )
    except tbank.BankFailure as failure:
        BankPoll(account=account, tried_at=now, error=str(failure)).save()
        if failure.needs_staff:
            batch = Batch([], now=now, actor=SYSTEM)
            staff_tasks.raise_general_task(batch, REFUSED, account, account=account, error=str(failure))
            batch.collector.flush()
        return 0
    record = BankStatement(source=BankStatement.Source.API, imported_at=now, imported_by=SYSTEM)
    summary = importing.import_statement(read, record)
    BankPoll(account=account, tried_at=now).save()
    staff_tasks.close_general_task(REFUSED, account, now=now, actor=SYSTEM)
    return len(summary.transfers)
