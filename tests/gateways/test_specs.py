"""Every fake judges each exchange by its gateway's own description. Here, that the judges can tell."""

import pytest

from tests.support.gateways import specs, stripe_types

with_specs = pytest.mark.skipif(not specs.FOLDER, reason="DOZHIM_SPECS names no folder")


@with_specs
def test_an_openapi_file_objects_to_what_it_does_not_describe():
    def complaints(**body):
        return specs.yookassa().check_request("POST", "/payments", {}, body)

    amount = {"value": "1.00", "currency": "RUB"}
    assert complaints(amount=amount, confirmation={"type": "qr"}) == []
    assert complaints(amount=amount, confirmation={"type": "redirect"}, captured=True, capture="yes") == [
        "/payments request.confirmation: return_url is missing",
        "/payments request.captured: unknown",
        "/payments request.capture: 'yes' is no boolean",
    ]
    init = {"TerminalKey": "1", "Token": "1", "Amount": 100, "OrderId": "1" * 37, "PayType": "X"}
    assert len(specs.tbank().check_request("POST", "/v2/Init", {}, init)) == 2
    assert specs.tbank().check_reply("POST", "/v2/GetState", 200, {"Success": True})


@with_specs
def test_cloudpayments_tables_object_to_an_unknown_or_missing_parameter():
    body = {"CreatedDateGte": "", "CreatedDateLte": "", "TimeZone": "UTC"}
    assert specs.check_cloudpayments("/chargebacks/list", body) == [
        "/chargebacks/list.TimeZone: unknown",
        "/chargebacks/list: PageNumber is missing",
    ]


def test_stripes_types_object_to_what_they_do_not_describe():
    fields = {"amount": "1.5", "capture_method": "at_once", "payment_method_kinds": {"0": "card"}}
    assert len(stripe_types.check_request("POST", "/v1/payment_intents", fields)) == 4
    reply = {"object": "payment_intent", "status": "failed", "latest_charge": {"fee": 1}}
    assert len(stripe_types.check_reply(reply)) == 2
