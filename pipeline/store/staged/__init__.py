"""The steps in SQL that give each row of a change table its fate, and what the checks read of those rows."""
