"""Printed forms, in plain Python: a dataclass from `content` goes in and the bytes of a PDF come out.

`invoice.invoice_pdf`, `invoice.credit_note_pdf`, `closing.act_pdf`, `closing.reconciliation_pdf` and
`dossier.dossier_pdf` give the same bytes for the same content. `payment.payment_purpose` and
`payment.qr_svg` give letters and pages the purpose and the QR code that the invoice prints.
"""
