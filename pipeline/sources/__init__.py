"""Sources. Each yields chunks of records as text, says how much it covered, and gives the next cursor."""
