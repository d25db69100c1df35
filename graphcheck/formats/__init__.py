"""Files to a `Model`, recognised by content."""
