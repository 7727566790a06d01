"""What follows from a subscription's rows is written in one place, so it cannot be written two ways."""

import ast
from pathlib import Path

from django.conf import settings

FOLLOWING = {"paid_until", "billed_until", "anchor_day", "plan_id", "quantity", "price", "add_ons"}
ROOT = Path(__file__).parents[2]


def writers():
    for app in settings.BILLING_APPS:
        for path in (ROOT / app).rglob("*.py"):
            if "migrations" not in path.parts:
                for function in ast.walk(ast.parse(path.read_text())):
                    if isinstance(function, ast.FunctionDef) and any(map(is_write, ast.walk(function))):
                        yield f"{path.relative_to(ROOT)}:{function.name}"


def is_write(node):
    if isinstance(node, ast.Attribute):
        return isinstance(node.ctx, ast.Store) and node.attr in FOLLOWING
    is_update = isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "update"
    return is_update and any(keyword.arg in FOLLOWING for keyword in node.keywords)


def test_one_function_writes_paid_until_and_its_fellows():
    assert list(writers()) == ["subscriptions/summary.py:update"]
