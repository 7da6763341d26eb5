"""Dask arrays that are chunked by rows. Dask is imported when the first of them is seen."""
