"""The one run loop, its budget, its verdict, and acceptance counts. Every model uses them."""
