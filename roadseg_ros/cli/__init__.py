"""The `roadseg` command: one module a subcommand."""
