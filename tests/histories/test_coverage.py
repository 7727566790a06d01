"""A new operation on money or access fails here until the histories have it."""

import ast
import inspect
import re
import sys
from pathlib import Path

from api.urls import api
from backoffice.site import ACTIONS
from invoices.models import Invoice
from payments.models import Dispute, Payment
from portal import urls
from subscriptions.models import Subscription
from tests.histories import doors, machine, operations, reference, selling, steering
from tests.histories.search import rules_of

WITHOUT_A_RULE = {
    "resend-invoice": "It only sends a letter.",
    "dispute-deadline": "It only moves reminders to staff.",
    "release": "Only an import in live mode is held back. See tests/imports.",
    "release-invoice": "Only an import in live mode is held back. See tests/backfills.",
}
PAGES_WITHOUT_A_RULE = {
    "leaving": "It only records why the customer left.",
    "usage": "It only shows usage.",
}


def test_each_admin_action_on_money_or_access_has_a_rule_or_a_reason():
    models = (Subscription, Invoice, Payment, Dispute)
    slugs = {slug for slug, (action, _perform) in ACTIONS.items() if action.on in models}
    rules = "".join(map(inspect.getsource, (operations.Operations, selling.Selling, machine.History)))
    assert slugs - set(re.findall(r'"([\w-]+)"', rules)) == set(WITHOUT_A_RULE)


def test_each_portal_page_of_a_subscription_has_a_rule_or_a_reason():
    pages = {page.name for page in urls._one_subscription} | {"balance"}
    assert pages == {*doors.PORTAL_PAGES.values(), *PAGES_WITHOUT_A_RULE}


def test_each_api_call_that_changes_money_or_access_has_a_rule():
    calls = {
        (method.upper(), path)
        for path, methods in api.get_openapi_schema(path_prefix="").get("paths").items()
        for method in methods
        if method != "get"
        and re.match("/subscriptions|/invoices|/payments|/customers/.*/(top-ups|credit)", path)
    }
    assert calls == set(doors.API_CALLS.values())


def test_each_rule_has_a_theme():
    rules = set(rules_of(machine.History))
    assert {*steering.TIME, steering.PAYING, *" ".join(steering.THEMES.values()).split()} == rules
    assert set(steering.NEED_OF) <= rules


def test_the_reference_shares_no_code_with_the_product():
    nodes = [
        node
        for path in Path(reference.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
    ]
    imports = [node for node in nodes if "Import" in type(node).__name__ and getattr(node, "level", 0) != 1]
    modules = {getattr(node, "module", None) or node.names[0].name for node in imports}
    assert modules <= sys.stdlib_module_names - {"importlib"}
