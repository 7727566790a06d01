"""Meters, plans, promo codes, policies and wording from a TOML file. What the file leaves out stays as it is."""

import json
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from difflib import get_close_matches
from typing import Any

from django.conf import settings
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import connection
from django.db.models import Model
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext
from django_stubs_ext import StrOrPromise

from backfills.command import ACTOR, Faults
from backfills.progress import Track, silently
from billing import plans
from billing.forecasts import samples
from core import money
from core.files import MEGABYTE, UnreadableFile, to_text
from customers import locking
from customers.models import Customer
from dunning import policies
from dunning.models import Policy, PolicyAssignment, PolicyVersion
from notifications import wording
from notifications.models import Wording
from subscriptions.models import Meter, Plan, PromoCode

# By a model field's type: the TOML types that fit it, and how to name them. Django would take 1.5 for 1.
_TEXT = ((str,), gettext_lazy("text in quotes"))
_TYPES: dict[str, tuple[tuple[type, ...], StrOrPromise]] = {
    "TextField": _TEXT,
    "CharField": _TEXT,
    "SlugField": _TEXT,
    "BooleanField": ((bool,), gettext_lazy("true or false")),
    "DateField": ((date,), gettext_lazy("a date with no quotes, like 2027-01-01")),
    "JSONField": ((list, dict), gettext_lazy("a list or a table")),
    "ArrayField": ((list,), gettext_lazy("a list of whole numbers")),
}


MAX_BYTES = MEGABYTE


@dataclass(frozen=True)
class Change:
    section: str
    key: str
    text: str

    def __str__(self) -> str:
        return f"{self.section}.{self.key}: {self.text}."


@dataclass(frozen=True)
class _Run:
    now: datetime
    actor: str


def load(data: bytes, *, now: datetime, actor: str = ACTOR, track: Track = silently) -> list[Change]:
    """Raises `Faults`. Needs a transaction, to be undone by that."""
    with connection.cursor() as cursor:
        # A second load waits here, and then finds the first one's rows.
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('load_catalogue'))")
    try:
        document = tomllib.loads(to_text(data))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Faults([(_("This is not valid TOML: %(error)s") % {"error": error})]) from error
    except UnreadableFile as error:
        raise Faults([_("This is not a text file, or it is damaged. Save it again as UTF-8.")]) from error
    # In this order, each section can name what the earlier ones made.
    loaders: dict[str, Callable[[str, Any, _Run], Iterator[str]]] = {
        "policies": _policy,
        "meters": _meter,
        "plans": _plan,
        "promo_codes": _promo_code,
        "defaults": _default,
        "customers": _customer,
        "wording": _wording,
    }
    errors = [_unknown(key, list(loaders)) for key in document if key not in loaders]
    errors += [
        (_("%(key)s must be a table.") % {"key": key})
        for key in loaders
        if not isinstance(document.get(key, {}), dict)
    ]
    if errors or not document:
        raise Faults(errors or [_("The file is empty.")])
    changes = []
    spellings = Counter(map(PromoCode.spelled, document.get("promo_codes", {})))
    errors += [
        (_("promo_codes.%(code)s: Listed twice. Letter case does not matter.") % {"code": code})
        for code, n in spellings.items()
        if n > 1
    ]
    entries = [(section, *entry) for section in loaders for entry in document.get(section, {}).items()]
    for section, key, value in track(entries, "Loading"):
        try:
            changes += [Change(section, key, text) for text in loaders[section](key, value, _Run(now, actor))]
        except ValidationError as error:
            for name, messages in getattr(error, "message_dict", {NON_FIELD_ERRORS: error.messages}).items():
                place = f"{section}.{key}" if name == NON_FIELD_ERRORS else f"{section}.{key}.{name}"
                errors += [f"{place}: {message}" for message in messages]
    if errors:
        raise Faults(errors)
    if changes:
        policies.wake_everyone(now)
    return changes


def _policy(code: str, table: Any, run: _Run) -> Iterator[str]:
    rules = _table(table)
    policy = Policy.objects.select_for_update(no_key=True).filter(code=code).first() or Policy(code=code)
    if _set(policy, {"name": rules.pop("name", policy.name)}) and not policy._state.adding:
        yield _("renamed")
    policy.full_clean()
    policy.save()
    draft = policy.versions.order_by("number").last() or PolicyVersion(policy=policy)
    if _set(draft, rules) or draft._state.adding:
        yield (
            _("version %(number)s published")
            % {"number": policies.publish_version(draft, now=run.now, actor=run.actor).number}
        )


def _meter(code: str, table: Any, run: _Run) -> Iterator[str]:
    meter = Meter.objects.select_for_update().filter(code=code).first() or Meter(code=code)
    changed = _edit(meter, _table(table))
    if "aggregation" in changed and not meter._state.adding and plans.meter_in_use(meter):
        raise ValidationError(
            {"aggregation": _("This cannot change once the meter is in use. Make a new meter.")}
        )
    yield from _save(meter, changed)


def _plan(code: str, table: Any, run: _Run) -> Iterator[str]:
    terms = _table(table)
    policy = terms.pop("policy", None)
    plan = Plan.objects.select_for_update().filter(code=code).first() or Plan(code=code)
    if "price" in terms:
        terms["price"] = _amount("price", terms["price"])
    terms |= {name: str(terms[name]) for name in ("vat", "next_vat") if type(terms.get(name)) is int}
    if isinstance(terms.get("features"), str):
        terms["features"] = _json("features", terms["features"])
    changed = _edit(plan, terms)
    plans.check_edit(plan)
    if "usage" in changed:
        plans.note_new_rates(plan)
    yield from _save(plan, changed)
    if policy == "":
        if PolicyAssignment.objects.filter(plan=plan).delete()[0]:
            yield _("follows the default policy")
    elif policy is not None:
        yield from _assign(policy, plan=plan)


def _promo_code(typed: str, table: Any, run: _Run) -> Iterator[str]:
    terms, code = _table(table), PromoCode.spelled(typed)
    promo = PromoCode.objects.select_for_update(no_key=True).filter(code=code).first() or PromoCode(code=code)
    held = set() if promo._state.adding else set(promo.plans.all())
    wanted = _base_plans(terms.pop("plans")) if "plans" in terms else held
    if terms.get("amount", "") != "":
        terms["amount"] = _amount("amount", terms["amount"])
    changed = _edit(promo, terms)
    if other := sorted(plan.code for plan in wanted if promo.currency not in ("", plan.currency)):
        raise ValidationError(
            {
                "plans": (
                    _("%(other)s is not priced in %(currency)s.")
                    % {"other": other[0], "currency": promo.currency}
                )
            }
        )
    yield from _save(promo, changed + ["plans"] * (wanted != held))
    promo.plans.set(wanted)


def _base_plans(codes: Any) -> set[Plan]:
    if not isinstance(codes, list) or not all(isinstance(code, str) for code in codes):
        raise ValidationError({"plans": _("This must be a list of plans' codes.")})
    known = {plan.code: plan for plan in Plan.objects.filter(kind=Plan.Kind.BASE)}
    if unknown := [code for code in codes if code not in known]:
        raise ValidationError(
            {"plans": (_("There is no base plan %(unknown)s.") % {"unknown": repr(unknown[0])})}
        )
    return {known[code] for code in codes}


def _default(key: str, code: Any, run: _Run) -> Iterator[str]:
    if key not in PolicyAssignment.Default.values:
        raise ValidationError(_unknown(key, PolicyAssignment.Default.values))
    yield from _assign(code, default_for=key)


def _customer(external_id: str, code: Any, run: _Run) -> Iterator[str]:
    policy = _named_policy(code)
    if not (customer := Customer.objects.filter(external_id=external_id).first()):
        raise ValidationError(_("No customer has this id."))
    if not PolicyAssignment.objects.filter(customer=customer, subscription=None, policy=policy).exists():
        with locking.locked(customer.id, now=run.now, actor=run.actor) as account:
            policies.assign(account, policy)
        yield (_("assigned the policy %(code)s") % {"code": code})


def _wording(kind: str, by_language: Any, run: _Run) -> Iterator[str]:
    if kind not in samples.PLACEHOLDERS:
        raise ValidationError(_unknown(kind, list(samples.PLACEHOLDERS)))
    languages = [code for code, _name in settings.LANGUAGES]
    for language, table in _table(by_language).items():
        if language not in languages:
            raise ValidationError(_unknown(language, languages))
        which = {"kind": kind, "language": language}
        own = Wording.objects.filter(**which).first() or Wording(**which)
        texts = _table(table)
        try:
            if strangers := [name for name in texts if name not in wording.PARTS]:
                raise ValidationError({name: _unknown(name, list(wording.PARTS)) for name in strangers})
            if changed := _set(own, texts):
                _check_lengths(own)
                wording.save(own, samples.PLACEHOLDERS[kind], now=run.now, actor=run.actor)
                yield _("changed %(listed)s") % {
                    "listed": ", ".join(f"{language}.{name}" for name in changed)
                }
        except ValidationError as error:
            raise ValidationError(
                {f"{language}.{name}": why for name, why in error.message_dict.items()}
            ) from None


def _check_lengths(own: Wording) -> None:
    for part in wording.PARTS:
        most = getattr(Wording, part).field.max_length
        if len(getattr(own, part)) > most:
            raise ValidationError({part: _("This is over %(most)s characters long.") % {"most": most}})


def _json(name: str, text: str) -> Any:
    """TOML has no null, so features that hold one are written as JSON, in quotes."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ValidationError(
            {name: _("This must be %(expected)s.") % {"expected": _TYPES["JSONField"][1]}}
        ) from None


def _assign(code: Any, **target: Any) -> Iterator[str]:
    policy = _named_policy(code)
    if not PolicyAssignment.objects.filter(policy=policy, **target).exists():
        PolicyAssignment.objects.update_or_create(**target, defaults={"policy": policy})
        yield (_("assigned the policy %(code)s") % {"code": code})


def _named_policy(code: Any) -> Policy:
    try:
        return policies.by_code(str(code))
    except policies.UnknownPolicy:
        raise ValidationError(_("There is no policy %(code)s.") % {"code": repr(code)}) from None


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValidationError(_("This must be a table of keys and values."))
    return dict(value)


def _amount(name: str, value: Any) -> int:
    try:
        minor = money.to_minor(Decimal(str(value)))
    except (InvalidOperation, money.BadAmount):
        minor = -1
    if minor < 0:
        raise ValidationError({name: _("Write an amount such as 990 or 990.50.")})
    return minor


def _edit(row: Model, values: dict[str, Any]) -> list[str]:
    """Like `_set`, and checked. Cleaning respells some values, so they are compared after it."""
    before = dict(vars(row))
    changed = _set(row, values)
    # The constraints only repeat what `clean` has said in plainer words.
    row.full_clean(validate_constraints=False)
    return [name for name in changed if getattr(row, name) != before[name]]


def _save(row: Model, changed: list[str]) -> Iterator[str]:
    if (is_new := row._state.adding) or changed:
        row.save()
        yield (
            pgettext("a row of a file", "created")
            if is_new
            else _("changed %(listed)s") % {"listed": ", ".join(changed)}
        )


def _set(row: Model, values: dict[str, Any]) -> list[str]:
    """Put the file's values on the row, and name those that differ from what it held."""
    fields = {
        field.name: field
        for field in row._meta.concrete_fields
        if field.editable and not field.is_relation and field.name != "code"
    }
    problems, changed = {}, []
    for name, value in values.items():
        if name not in fields:
            problems[name] = _unknown(name, list(fields))
            continue
        kind = type(fields[name]).__name__
        types, expected = _TYPES.get(kind, ((int,), _("a whole number")))
        # TOML has no null.
        if value == "" and fields[name].null:
            value = None
        elif type(value) not in types or (kind == "ArrayField" and any(type(n) is not int for n in value)):
            problems[name] = _("This must be %(expected)s.") % {"expected": expected}
            continue
        elif (
            value
            and (allowed := [key for key, _label in fields[name].choices or ()])
            and value not in allowed
        ):
            problems[name] = _("%(value)s is not one of %(listed)s.") % {
                "value": repr(value),
                "listed": ", ".join(allowed),
            }
            continue
        elif not _is_storable(value):
            problems[name] = _("This holds a NUL character, or a date or number that JSON cannot hold.")
            continue
        elif kind == "ArrayField":
            value = sorted(set(value))
        if value != getattr(row, name):
            setattr(row, name, value)
            changed.append(name)
    if problems:
        raise ValidationError(problems)
    return changed


def _is_storable(value: Any) -> bool:
    try:
        return isinstance(value, date) or "\\u0000" not in json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False


def _unknown(key: str, known: list[str]) -> str:
    if similar := get_close_matches(key, known, n=1):
        return _("Unknown key %(key)s. Is it %(similar)s?") % {"key": repr(key), "similar": similar[0]}
    return _("Unknown key %(key)s. Known: %(listed)s.") % {"key": repr(key), "listed": ", ".join(known)}
