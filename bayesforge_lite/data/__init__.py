"""Users' tables and model arguments, turned into checked arrays."""
