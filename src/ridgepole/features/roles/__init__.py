"""What each column is: the target's kind, the time, the property, the place, or a plain feature."""
