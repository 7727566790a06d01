"""Bringing in the past, repairing the present, and handing over or erasing personal data."""
