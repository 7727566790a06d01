"""Other systems' exports of subscriptions, which are imported as they are."""
