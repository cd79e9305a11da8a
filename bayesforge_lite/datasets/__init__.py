"""Example data: `m.load.<set>()`."""
