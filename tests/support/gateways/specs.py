"""The gateways' own descriptions of their APIs, as judges of both the adapters and the fakes.

They are read from the folder that DOZHIM_SPECS names. Without it nothing is judged. Each `check_*` returns a list
of complaints. Unlike a stock validator, these complain of a field that the description does not have.
"""

import html
import json
import os
import re
from datetime import datetime
from decimal import Decimal
from functools import cache
from pathlib import Path

import yaml

FOLDER = os.environ.get("DOZHIM_SPECS")
TYPES = {
    "string": str,
    "integer": int,
    "number": int | float | Decimal,
    "boolean": bool,
    "array": list,
    "object": dict,
}


class OpenApi:
    """`errata` matches the complaints in which the file is known to be wrong."""

    def __init__(self, document, errata="$^"):
        self.document, self.errata = document, re.compile(errata)

    def check_request(self, method, path, query, body):
        if not (operation := self._operation(method, path)):
            return [f"there is no {method} {path}"]
        known = {each["name"] for each in map(self._resolve, operation.get("parameters", []))}
        complaints = [f"?{name}: unknown" for name in query if name not in known]
        if body is not None and "requestBody" in operation:
            complaints += self.check(body, self._schema(operation["requestBody"]), f"{path} request")
        elif body:
            complaints.append(f"{path} takes no body")
        return complaints

    def check_reply(self, method, path, status, body):
        described = self._operation(method, path)["responses"].get(str(status))
        return self.check(body, self._schema(described), f"{path} reply") if described else []

    def check_as(self, value, name):
        return self.check(value, {"$ref": f"#/components/schemas/{name}"}, name)

    def check(self, value, schema, where):
        return [each for each in self._complaints(value, [schema], where) if not self.errata.search(each)]

    def _complaints(self, value, schemas, where):
        parts = [part for schema in schemas for part in self._parts(schema)]
        for index, part in enumerate(parts):
            if options := part.get("oneOf") or part.get("anyOf"):
                rest = [{k: v for k, v in each.items() if k not in ("oneOf", "anyOf")} for each in [part]]
                others = [*parts[:index], *rest, *parts[index + 1 :]]
                tries = (
                    [
                        c
                        for c in self._complaints(value, [*others, option], where)
                        if not self.errata.search(c)
                    ]
                    for option in options
                    if self._is_meant(value, option)
                )
                return min(tries, key=len, default=[f"{where}: fits no variant"])
        complaints = [f"{where}: {fault}" for part in parts for fault in _faults(value, part)]
        if isinstance(value, list):
            items = [part["items"] for part in parts if "items" in part]
            complaints += [each for item in value for each in self._complaints(item, items, f"{where}[]")]
        described = [part["properties"] for part in parts if "properties" in part]
        for name, item in value.items() if isinstance(value, dict) and described else ():
            if own := [properties[name] for properties in described if name in properties]:
                complaints += self._complaints(item, own, f"{where}.{name}")
            else:
                complaints.append(f"{where}.{name}: unknown")
        return complaints

    def _is_meant(self, value, option):
        for part in self._parts(option):
            if (tell := part.get("discriminator")) and isinstance(value, dict):
                return tell["mapping"].get(value.get(tell["propertyName"])) == option["$ref"]
        return True

    def _parts(self, schema):
        schema = self._resolve(schema)
        yield {name: value for name, value in schema.items() if name != "allOf"}
        for each in schema.get("allOf", ()):
            yield from self._parts(each)

    def _resolve(self, node):
        while "$ref" in node:
            path, node = node["$ref"].split("/")[1:], self.document
            for step in path:
                node = node[step]
        return node

    def _schema(self, described):
        return next(iter(self._resolve(described)["content"].values()))["schema"]

    def _operation(self, method, path):
        for pattern, operations in self.document["paths"].items():
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", pattern), path):
                return operations.get(method.lower())
        return None


def _faults(value, schema):
    kind = schema.get("type")
    if kind and (not isinstance(value, TYPES[kind]) or (isinstance(value, bool) and kind != "boolean")):
        yield f"{value!r} is no {kind}"
    elif "enum" in schema and value not in schema["enum"]:
        yield f"{value!r} is not listed"
    elif isinstance(value, str):
        if not schema.get("minLength", 0) <= len(value) <= schema.get("maxLength", len(value)):
            yield f"{value!r} has the wrong length"
        if not re.search(schema.get("pattern", ""), value):
            yield f"{value!r} does not fit its pattern"
        if schema.get("format") == "date-time" and not datetime.fromisoformat(value).tzinfo:
            yield f"{value!r} has no zone"
    elif isinstance(value, dict):
        yield from (f"{name} is missing" for name in schema.get("required", ()) if name not in value)
    elif kind in ("integer", "number") and not schema.get("minimum", value) <= value <= schema.get(
        "maximum", value
    ):
        yield f"{value} is out of range"


@cache
def yookassa():
    text = Path(FOLDER, "yookassa-openapi.yaml").read_text()
    return OpenApi(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


@cache
def tbank():
    errata = (
        # The rate of 2026, which the bank's later edition has.
        r"\.Tax: 'vat1?22' is not listed",
        # It too has this field.
        r"GetState reply\.RebillId: unknown",
        # Its own example is a UUID, and its callback calls it a string.
        r"\.RequestKey: '[\w-]+' is no number",
        # The field's own text says that it comes only with a binding.
        r"GetQr reply: RequestKey is missing",
        # The field's own text lists this as the third status.
        r"ChargeQr reply\.Status: 'FORM_SHOWED' is not listed",
        # The field's own text allows any pairs, and that of ChargeQr asks for this one.
        r"Init request\.DATA\.QR: unknown",
    )
    return OpenApi(json.loads(Path(FOLDER, "tbank-acquiring-openapi.json").read_text()), "|".join(errata))


@cache
def _cloudpayments_table(path):
    """Whether each parameter is required, from the table that follows the method's address."""
    text = Path(FOLDER, "cloudpayments-docs.html").read_text()
    address = re.search(rf"api\.cloudpayments\.ru{re.escape(path)}[\s<]", text)
    if not address:
        return None
    table = re.search("<table>.*?</table>", text[address.end() :], re.DOTALL)[0]
    rows = (re.findall("<td>(.*?)</td>", row, re.DOTALL) for row in table.split("<tr>"))
    return {html.unescape(row[0]).strip(): row[2].strip() == "Обязательный" for row in rows if len(row) > 2}


def check_cloudpayments(path, body):
    """It has no OpenAPI file, so only the names of a request's parameters can be judged."""
    if (table := _cloudpayments_table(path)) is None:
        return [f"there is no {path}"]
    unknown = [f"{path}.{name}: unknown" for name in body if name not in table]
    return unknown + [f"{path}: {name} is missing" for name in table if table[name] and name not in body]
