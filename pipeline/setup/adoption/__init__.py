"""`lockgate adopt`: the edit of a dataset.yml that follows its sources and models."""
