"""Every page and letter of a customer, for each state of a subscription, in both languages."""
