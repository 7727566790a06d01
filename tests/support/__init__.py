"""What test folders share. They import from here and from `tests.story`, never from each other."""
