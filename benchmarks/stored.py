"""Databases with many subscriptions stored. They take long to build, so one that is already there is kept."""

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

from benchmarks import copies, population
from benchmarks.lab import Lab, execute
from benchmarks.population import LAST_DAY, MIXED_SIZE
from benchmarks.stand_ins import set_clock
from core.workdays import DAY
from customers import search_words
from customers.models import SearchText
from reports.journal import catching_up, noticing

CUSTOMERS_TO_A_MANAGER = 1000

# All the books are copied. Of the logs, only what is recent or still matters.
_LETTERS = f"""
    queued_at > '{LAST_DAY - 20 * DAY}' OR kind = 'final_warning' OR customer_id IN (
        SELECT customer_id FROM invoices_invoice WHERE status = 'open'
    )
"""
_RECENT = {
    "subscriptions_usageevent": f"at > '{LAST_DAY - 7 * DAY}'",
    "customers_timelineentry": f"at > '{LAST_DAY - 30 * DAY}'",
    "notifications_event": f"at > '{LAST_DAY - 7 * DAY}'",
    "notifications_message": _LETTERS,
    "notifications_delivery": f"message_id IN (SELECT id FROM notifications_message WHERE {_LETTERS})",
}


def use(lab: Lab, subscriptions: int) -> None:
    name = f"stored_{subscriptions}"
    if not _exists(lab, "history"):
        lab.create("history_draft")
        population.mixed()
        population.forget_wording()
        catching_up.catch_up()
        noticing.notice(noticing.first_id_at(timezone.now()))
        _keep_draft(lab, "history")
    if not _exists(lab, name):
        print(f"  Storing {subscriptions} subscriptions", flush=True)
        lab.create(f"{name}_draft", like="history")
        copies.multiply(max(subscriptions // MIXED_SIZE, 2), only=_RECENT)
        _hire_managers()
        _index_for_search()
        _keep_draft(lab, name)
    lab.use(name)
    call_command("migrate", verbosity=0)
    set_clock(LAST_DAY)


def _hire_managers() -> None:
    """A business a hundred times larger has a hundred times the managers."""
    ((companies,),) = execute("SELECT count(manager_id) FROM customers_customer")
    wanted = range(User.objects.count(), companies // CUSTOMERS_TO_A_MANAGER)
    User.objects.bulk_create(User(username=f"manager{n}", is_staff=True) for n in wanted)
    managers = list(User.objects.values_list("pk", flat=True))
    execute(
        "UPDATE customers_customer SET manager_id = (%s::int[])[1 + abs(hashtext(external_id) %% %s)] "
        "WHERE manager_id IS NOT NULL",
        [managers, len(managers)],
    )
    execute("VACUUM ANALYZE customers_customer, auth_user")


def _index_for_search() -> None:
    table = SearchText._meta.db_table
    with transaction.atomic():
        execute("SET LOCAL maintenance_work_mem = '1GB'")
        execute("SET LOCAL session_replication_role = replica")
        execute("DROP INDEX search_grams")
        execute(search_words.writing("customers_customer"))
        execute(f"CREATE INDEX search_grams ON {table} USING gin (search_grams(text))")
    execute(f"VACUUM ANALYZE {table}")


def _exists(lab: Lab, name: str) -> bool:
    lab.use("postgres")
    return bool(execute("SELECT oid FROM pg_database WHERE datname = %s", [name]))


def _keep_draft(lab: Lab, name: str) -> None:
    lab.use("postgres")
    execute(f"ALTER DATABASE {name}_draft RENAME TO {name}")
