"""The stage that keeps a value from falling with an improvement."""
