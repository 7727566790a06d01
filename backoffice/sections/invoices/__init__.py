from backoffice.contents import Contents
from backoffice.sections.invoices import documents, invoices, invoicing

CONTENTS = Contents(
    screens=[invoices.Invoices],
    pages=[
        documents.invoice_pdf,
        documents.credit_note_pdf,
        documents.act_pdf,
        documents.reconciliation_pdf,
        documents.acts_archive,
    ],
    panels=[documents.of_invoice, invoices.of_customer, invoices.lines, invoices.credit_notes],
    actions=[
        documents.resend,
        documents.send_act,
        documents.send_acts,
        invoicing.issue,
        invoicing.reissue,
        invoicing.void,
        invoicing.write_off,
    ],
    links=[invoices.OVERDUE_LINK],
)
