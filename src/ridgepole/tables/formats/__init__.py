"""Each kind of file, or table in memory, becomes a `Source`: its columns, and a way to cut it."""
