"""Patterns for the parts of SQL in which a word is no keyword. For work that must leave the author's text as it is."""

COMMENT = r"(?:--[^\n]*+|(?>/\*(?s:.*?)\*/))"
TEXT = r"(?:'[^']*')+"
QUOTED_NAME = r'(?:"[^"]*")+'
# Postgres has no backticks, and uses brackets for arrays.
SQLITE_NAME = r"(?:`[^`]*`|\[[^]]*])"
