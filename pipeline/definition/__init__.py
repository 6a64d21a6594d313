"""`lockgate.yml` and `dataset.yml`, with the files they name, as typed and frozen objects."""
