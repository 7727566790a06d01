"""Invoices and payments from the system that billed before this one."""
