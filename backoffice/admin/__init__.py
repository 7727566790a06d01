"""One module per screen. Every module here and in `actions/` is imported when the admin's URLs are built."""
