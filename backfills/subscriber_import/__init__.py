"""Importing the subscriber file."""
