"""A fit's rows as blocks, and the sum over them."""
