"""How well transfers are matched to invoices: `python -m benchmarks.matching [--held-out-misses]`.

The invoices and purposes in `matching_data` are made up and model-labelled; no real statement is among them.
A third of the purposes, picked by a hash of their text, is held out: the matcher is not tuned to its misses.
The purposes and the matcher have one author, so real statements may well do worse than either part.
Each transfer is matched alone, against the same invoices. Its label is one of:
  named   it names open invoices of the payer's, listed in `pays`
  amount  it names none, but the payer has exactly one open invoice of that amount
  trap    any automatic match would be wrong, or a guess
"""

import csv
import sys
import time
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from payments.bank.formats.statement import Transfer
from payments.bank.matching.matcher import match_transfers
from payments.bank.matching.verdict import Candidate, Verdict

_DATA = Path(__file__).with_name("matching_data")
_DAY = date(2026, 4, 20)
_BLANK = Transfer("40702810200000000001", 1, "RUB", _DAY, _DAY, payer_account="40702810900000000002")


@dataclass(frozen=True)
class Trial:
    label: str
    purpose: str
    pays: frozenset[str]
    verdict: Verdict

    @property
    def held_out(self) -> bool:
        return zlib.crc32(self.purpose.encode()) % 3 == 0

    @property
    def outcome(self) -> str:
        if not self.verdict.certain:
            return "review"
        paid = {allocation.invoice_id for allocation in self.verdict.certain.allocations}
        return "right" if paid == self.pays else "wrong"


def run_trials() -> list[Trial]:
    invoices = [
        Candidate(
            id=row["number"],
            number=row["number"],
            customer_id=row["customer"],
            inn=row["inn"],
            name=row["name"],
            issue_date=date.fromisoformat(row["issue_date"]),
            total=int(row["total"]) * 100,
            balance=int(row["balance"]) * 100,
            is_open=row["balance"] != "0",
            currency=row["currency"],
        )
        for row in _rows("invoices.csv")
    ]
    payers = {
        each.customer_id: replace(_BLANK, payer_inn=each.inn, payer_name=each.name) for each in invoices
    }
    payers["stranger"] = replace(_BLANK, payer_inn="7712000120", payer_name="ООО «Прохожий»")
    payers["no-inn"] = replace(payers["romashka"], payer_inn="")
    payers["transit"] = replace(payers["vector"], payer_account="30233810000000000003")
    trials = []
    for row in _rows("transfers.csv"):
        transfer = replace(payers[row["payer"]], amount=int(row["amount"]) * 100, purpose=row["purpose"])
        [verdict] = match_transfers([transfer], invoices)
        trials.append(Trial(row["label"], row["purpose"], frozenset(row["pays"].split("+")), verdict))
    return trials


def seconds_to_match(count: int) -> float:
    """The hardest shape for the indexes: one payer owes every invoice, and half the transfers need review."""
    inn = "7701000019"
    invoices = [Candidate(n, str(10001 + n), 1, inn, "Ромашка", _DAY, 100, 100, True) for n in range(count)]
    purposes = (
        f"Оплата по счету № {10001 + n} от 20.04.2026" if n % 2 else "За услуги" for n in range(count)
    )
    transfers = [replace(_BLANK, amount=100, payer_inn=inn, purpose=purpose) for purpose in purposes]
    started = time.process_time()
    match_transfers(transfers, invoices)
    return time.process_time() - started


def _rows(name: str) -> list[dict[str, str]]:
    with (_DATA / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="|", quoting=csv.QUOTE_NONE))


def main() -> None:
    trials = run_trials()
    print("Made-up, model-labelled purposes")
    for part, held_out in (("tuning", False), ("held out", True)):
        for label in ("named", "amount", "trap"):
            counts = Counter(
                each.outcome for each in trials if (each.held_out, each.label) == (held_out, label)
            )
            right, total = counts["right"], counts.total()
            print(
                f"{part:9}{label:7}{total:4} transfers: {right:3} matched ({right / total:6.1%}),"
                f" {counts['review']:3} to review, {counts['wrong']} wrong"
            )
    for trial in trials:
        expected = "review" if trial.label == "trap" else "right"
        if trial.outcome != expected and (not trial.held_out or "--held-out-misses" in sys.argv):
            print(f"  {trial.outcome} ({trial.verdict.reason}): {trial.purpose}")
    for count in (1_000, 10_000):
        print(f"{count} transfers against {count} invoices: {seconds_to_match(count):.2f} s of CPU")


if __name__ == "__main__":
    main()
