from backoffice.contents import Contents
from backoffice.sections.bank import ignore_rules, review, statements, transfers

CONTENTS = Contents(
    screens=[statements.Statements, transfers.Transfers, transfers.IgnoreRules],
    pages=[transfers.review_queue],
    panels=[
        statements.its_transfers,
        transfers.suggestions,
        transfers.booked_as,
        transfers.behind_payment,
        transfers.awaiting_receipts,
    ],
    actions=[
        ignore_rules.ignore_by_rule,
        ignore_rules.remove_rule,
        review.accept,
        review.settle,
        review.credit,
        review.link,
        review.ignore,
        review.undo,
        review.record_receipt,
        statements.upload,
        statements.vouch,
    ],
)
