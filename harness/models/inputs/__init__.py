"""The values that a user gives a signature, from the files in which they keep them."""
