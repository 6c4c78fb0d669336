"""The commands. Each parses its options, calls a public verb and shows the result."""
