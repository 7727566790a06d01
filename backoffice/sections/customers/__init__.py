from backoffice.contents import Contents
from backoffice.sections.customers import (
    balance,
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
        customers.parked,
        customers.typed_inn,
        customers.all_parked,
        customers.card_and_consent,
        letters.by_recipient,
        letters.as_html,
        letters.as_text,
        letters.about_invoice,
        letters.of_customer,
        timeline.timeline,
    ],
    actions=[
        balance.top_up,
        balance.give,
        balance.withdraw,
        customer_details.add,
        customer_details.edit,
        customer_details.confirm_inn,
        customer_details.refuse_charges,
        customer_details.retry,
        personal_data.offer_export,
        personal_data.anonymise,
    ],
)
