"""One module for each family of commands; `pair.FAMILIES` says what a module holds."""
