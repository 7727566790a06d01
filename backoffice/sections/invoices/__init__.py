from backoffice.contents import Contents
from backoffice.sections.invoices import acts, documents, invoices, invoicing

CONTENTS = Contents(
    screens=[invoices.Invoices, acts.Acts],
    pages=[
        documents.invoice_pdf,
        documents.credit_note_pdf,
        acts.act_pdf,
        acts.act_upd,
        documents.reconciliation_pdf,
        acts.acts_archive,
    ],
    panels=[
        invoices.of_customer,
        invoices.lines,
        invoices.credit_notes,
        acts.lines,
        acts.corrections,
        acts.of_customer,
        acts.of_invoice,
    ],
    actions=[
        documents.resend,
        documents.send_reconciliation,
        acts.send_act,
        acts.send_acts,
        acts.replace_act,
        invoicing.issue,
        invoicing.reissue,
        invoicing.void,
        invoicing.write_off,
    ],
)
