"""The pure, per-chunk work: records in; cast rows out, the bad ones with their causes."""
