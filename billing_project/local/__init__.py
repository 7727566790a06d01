"""Runs the system, or just its servers, on one machine.

`dev.py` imports `servers` before anything is installed, so that module and those it uses need only Python.
"""
