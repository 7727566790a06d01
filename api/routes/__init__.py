"""One module for each resource, with a `router` that `api.urls` mounts."""
