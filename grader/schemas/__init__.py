"""The JSON Schemas of a result and of a record, and the program that writes them."""
