"""Deriving figures from customers' histories. The result does not depend on when, or how often, it is done."""
