MODULES = ["documents", "invoices", "invoicing"]
