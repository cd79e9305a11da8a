"""Component families. Each models a block of columns through the operations in `interface`."""
