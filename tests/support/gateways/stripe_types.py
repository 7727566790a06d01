"""The `stripe` package's types, which are generated from Stripe's OpenAPI file, as judges of requests and replies.

A reply may leave fields out, but each that it has must be known and of its type.
"""

import importlib
import re
import sys
import typing
from functools import cache

import stripe
from typing_extensions import is_typeddict

OBJECTS = {
    "account": "Account",
    "customer": "Customer",
    "payment_intent": "PaymentIntent",
    "setup_intent": "SetupIntent",
    "payment_method": "PaymentMethod",
    "refund": "Refund",
    "dispute": "Dispute",
    "checkout.session": "checkout.Session",
}
VERBS = {("POST", False): "Create", ("GET", False): "List", ("GET", True): "Retrieve"}


def check_request(method, path, fields):
    """`fields` is the form as nested dictionaries of text."""
    if path == "/v1/account":
        return [f"{path}.{name}: unknown" for name in fields]
    group, kind, object_id, action = re.fullmatch(
        r"/v1/(checkout/)?(\w+)s(/[^/]+)?(?:/(\w+))?", path
    ).groups()
    verb = action.title() if action else VERBS[method, bool(object_id)]
    module = importlib.import_module("stripe.params.checkout" if group else "stripe.params")
    params = getattr(module, f"{kind.title().replace('_', '')}{verb}Params")
    return _complaints(fields, params, f"{path} request", is_form=True)


def check_reply(body):
    if "error" in body:
        error = {name: value for name, value in body["error"].items() if name != "payment_intent"}
        return _complaints(error, stripe.PaymentIntent.LastPaymentError, "error")
    if body["object"] == "list":
        return [each for item in body["data"] for each in check_reply(item)]
    kind = stripe
    for name in OBJECTS[body["object"]].split("."):
        kind = getattr(kind, name)
    return _complaints(body, kind, body["object"])


class _Names(dict):
    """What an annotation may name: nested classes, then its module's, then those imported only for type checkers."""

    def __init__(self, owner):
        self.owner = owner

    def __missing__(self, name):
        for place in (self.owner, sys.modules[self.owner.__module__], stripe):
            if (found := getattr(place, name.removesuffix("Resource"), None)) is not None:
                return found
        raise KeyError(name)


@cache
def _field(owner, name):
    holder = next((each for each in owner.__mro__ if name in vars(each).get("__annotations__", {})), None)
    return holder and _options(holder.__annotations__[name], holder)


def _options(hint, owner):
    """The plain types that a hint allows, each with the class whose names its parts use."""
    if isinstance(hint, str | typing.ForwardRef):
        return _options(eval(getattr(hint, "__forward_arg__", hint), {}, _Names(owner)), owner)
    origin = typing.get_origin(hint)
    if getattr(origin, "__name__", str(origin)).endswith(("Union", "UnionType", "NotRequired")):
        return [option for each in typing.get_args(hint) for option in _options(each, owner)]
    return [(hint, owner)]


def _complaints(value, owner, where, is_form=False):
    complaints = []
    for name, item in value.items():
        if options := _field(owner, name):
            complaints += _best(item, options, f"{where}.{name}", is_form)
        else:
            complaints.append(f"{where}.{name}: unknown")
    if is_form:
        required = (name for name, hint in owner.__annotations__.items() if "NotRequired" not in str(hint))
        complaints += [f"{where}: {name} is missing" for name in required if name not in value]
    return complaints


def _best(value, options, where, is_form):
    # Any text is allowed beside a list of values only so that the package outlives the list.
    if any(typing.get_origin(hint) is typing.Literal and any(typing.get_args(hint)) for hint, _ in options):
        options = [(hint, owner) for hint, owner in options if hint is not str]
    return min((_as(value, hint, owner, where, is_form) for hint, owner in options), key=_weight)


def _weight(complaints):
    return bool(complaints), any(" is no " in each and "{" in each for each in complaints)


def _as(value, hint, owner, where, is_form):
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is list and isinstance(value, dict if is_form else list):
        items = value.values() if is_form else value
        return [c for item in items for c in _best(item, _options(arguments[0], owner), where, is_form)]
    if origin is typing.Literal:
        fits = value in arguments
    elif origin:
        fits = origin is not list and isinstance(value, dict)
    elif is_typeddict(hint) or (isinstance(hint, type) and issubclass(hint, stripe.StripeObject)):
        if isinstance(value, dict):
            return _complaints(value, hint, where, is_form)
        fits = False
    elif is_form:
        fits = isinstance(value, str) and re.fullmatch(
            {int: r"\d+", bool: "true|false"}.get(hint, ".*"), value
        )
    else:
        fits = type(value) is hint
    return [] if fits else [f"{where}: {value!r} is no {hint}"]
