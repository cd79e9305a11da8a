"""Fits in netCDF files. `docs/file-format.md` describes the format."""
