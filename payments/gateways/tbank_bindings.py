"""Cards and SBP accounts that T-Bank keeps for later charges.

Each saved card gets a `CustomerKey` of its own, its order's key. The bank need not say which of a customer's cards
paid, and a guess could revive one that was removed. An account is known only by the request that bound it.
"""

from dataclasses import replace

from payments.gateways import declines, remote
from payments.gateways.base import Decline, GatewayError, Method, Order, Outcome, Result, SavedCard
from payments.gateways.connection import Json
from payments.gateways.tbank_terminal import Terminal, code_of

_CUSTOMER_EXISTS, _NO_CUSTOMER = "7", "503"


def open_binding(terminal: Terminal, order: Order, due: str) -> Result:
    if order.method == Method.SBP:
        link = terminal.ask("AddAccountQr", Description=order.description[:140], RedirectDueDate=due)
        return Result(Outcome.OPEN, str(link["RequestKey"]), url=link["Data"])
    terminal.ask("AddCustomer", _CUSTOMER_EXISTS, CustomerKey=order.key)
    binding = terminal.ask("AddCard", CustomerKey=order.key, CheckType="3DSHOLD")
    return Result(Outcome.OPEN, str(binding["RequestKey"]), url=binding["PaymentURL"])


def resolve_binding(terminal: Terminal, order: Order, reference: str, *, close: bool) -> Result:
    is_account = order.method == Method.SBP
    state = terminal.status("GetAddAccountQrState" if is_account else "GetAddCardState", RequestKey=reference)
    if state.get("CustomerKey", order.key) != order.key:
        raise GatewayError("The gateway's record belongs to another order.", "wrong_order")
    if state["Status"] == "ACTIVE":
        token, bank = str(state.get("AccountToken") or ""), state.get("BankMemberName") or ""
        return remote.card_saved(reference, SavedCard(token, kind=Method.SBP, bank=bank) if token else None)
    if state["Status"] == "INACTIVE":
        return Result(Outcome.DECLINED, reference, decline=Decline.UNEXPLAINED, code=state["Status"])
    if state["Status"] == "COMPLETED":
        return remote.card_saved(reference, card_of(terminal, order.key, state))
    if state["Status"] == "REJECTED":
        result = declines.failure(declines.TBANK, code_of(state), reference, terminal.words(state))
        return result if result.decline else replace(result, outcome=Outcome.EXPIRED)
    return Result(Outcome.EXPIRED if close else Outcome.OPEN, reference)


def card_of(terminal: Terminal, customer_key: str, state: Json) -> SavedCard | None:
    bound = next(iter(_cards(terminal, customer_key)), {})
    token = state.get("RebillId") or bound.get("RebillId")
    if not token:
        return None
    year, month = remote.card_expiry(bound.get("ExpDate"))
    last4 = bound.get("Pan", "")[-4:]
    return SavedCard(str(token), customer_key, last4=last4, expiry_year=year, expiry_month=month)


def remove(terminal: Terminal, card: SavedCard) -> None:
    for bound in _cards(terminal, card.gateway_customer):
        if str(bound["RebillId"]) == card.token:
            terminal.ask("RemoveCard", CustomerKey=card.gateway_customer, CardId=str(bound["CardId"]))


def _cards(terminal: Terminal, customer_key: str) -> list[Json]:
    cards = terminal.ask("GetCardList", _NO_CUSTOMER, CustomerKey=customer_key)
    if not isinstance(cards, list):
        return []
    return [card for card in cards if card["Status"] == "A" and card.get("RebillId")]
