"""Bringing data in from files."""
