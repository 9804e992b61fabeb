"""Count the leaves that rows share."""
