"""Operations that span subscriptions, invoices, payments and policy, and the engine that runs them on time."""
