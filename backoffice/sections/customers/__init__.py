from backoffice.contents import Contents
from backoffice.sections.customers import (
    balance,
    corrections,
    customer_details,
    customers,
    letters,
    personal_data,
    timeline,
)

CONTENTS = Contents(
    screens=[customers.Customers, letters.Letters],
    pages=[customers.find, personal_data.download],
    panels=[
        balance.with_ledger,
        corrections.outdated_invoices,
        customers.details,
        customers.parked,
        customers.typed_inn,
        customers.all_parked,
        customers.card_and_consent,
        letters.by_recipient,
        letters.as_html,
        letters.as_text,
        letters.about_invoice,
        timeline.timeline,
    ],
    actions=[
        balance.top_up,
        balance.give,
        balance.withdraw,
        corrections.correct,
        customer_details.add,
        customer_details.edit,
        customer_details.confirm_inn,
        customer_details.refuse_charges,
        customer_details.retry,
        personal_data.offer_export,
        personal_data.anonymise,
    ],
)
