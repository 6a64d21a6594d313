"""`lockgate copy`: a dataset, with its past, from one store to another."""
