"""The watchdog, its alerts to staff, and the figures behind the metrics."""
