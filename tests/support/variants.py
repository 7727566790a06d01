"""What only `--long` runs: the long runs, further variants of a test that runs anyway, and more random examples."""

from collections import defaultdict

import pytest

GATEWAYS = ("sandbox", "yookassa", "tbank", "cloudpayments", "stripe")
MARKERS = (
    "long: a variant that only --long runs",
    "long_run: a test that only --long runs, unless its file is named",
    "first_case_stands_in: without --long, only the first of its cases runs",
    "gateways_take_turns: without --long, each case runs at one of its gateways",
    "also_at(*gateways): these gateways run the test even when it is not their turn",
)

_is_long = False


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run every variant and more random examples")


def pytest_configure(config):
    global _is_long
    _is_long = config.getoption("long")
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)


def is_long():
    return _is_long


def examples(usual, *, long):
    return long if _is_long else usual


def long_except(values, *usual):
    """For `parametrize`: all of the values, of which only the usual ones run without `--long`."""
    return [value if value in usual else pytest.param(value, marks=pytest.mark.long) for value in values]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """It comes after `-k`, and leaves each other test a variant, so that one asked for by name does run."""
    if _is_long:
        return
    by_test = defaultdict(list)
    for item in items:
        if not item.get_closest_marker("long_run") or any(item.path.name in name for name in config.args):
            by_test[item.module, item.originalname].append(item)
    kept = set()
    for (module, name), variants in by_test.items():
        usual = [item for item in variants if not item.get_closest_marker("long")] or variants
        if usual[0].get_closest_marker("first_case_stands_in"):
            usual = usual[:1]
        elif usual[0].get_closest_marker("gateways_take_turns"):
            usual = _in_turn(usual, [each for each in vars(module) if each.startswith("test_")].index(name))
        kept.update(usual)
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


def _in_turn(variants, first_turn):
    """The turn passes on with each test of a file, and with each case of a test."""
    cases = defaultdict(dict)
    for item in variants:
        params = item.callspec.params if hasattr(item, "callspec") else {}
        gateway = next((value for value in params.values() if value in GATEWAYS), None)
        cases[repr([value for value in params.values() if value != gateway])][gateway] = item
    special = variants[0].get_closest_marker("also_at")
    for turn, at in enumerate(cases.values(), first_turn):
        yield list(at.values())[turn % len(at)]
        yield from (item for gateway, item in at.items() if special and gateway in special.args)
