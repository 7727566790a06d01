"""Runs the system, or just its servers, on one machine. Standard library only: `dev.py` imports it too."""
