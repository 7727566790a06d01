"""Chargebacks: `course` opens and closes one, `reported` follows the gateways, `evidence` prints our side."""
