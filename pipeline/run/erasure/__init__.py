"""The plan of an erasure, and how it finds one record: by its key, through the models, and in what was written."""
