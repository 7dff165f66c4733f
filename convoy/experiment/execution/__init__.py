"""Executes the runs of an experiment: in this process, in workers or on Dask."""
