"""The reports. They read the journal as it stands: call `catching_up.catch_up` first."""
