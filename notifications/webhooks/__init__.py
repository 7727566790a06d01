"""Events pushed to the product, signed to the Standard Webhooks scheme."""
