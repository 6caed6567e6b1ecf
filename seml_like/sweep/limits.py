"""How large a sweep may be (docs/sweep-file.md). Each limit is checked by counting, before anything is built."""

MAX_FILE_BYTES = 32 * 2**20
# Keys and values in the file, and their characters, with every alias written out.
MAX_NODES = 5_000_000
MAX_CHARACTERS = 4 * MAX_FILE_BYTES
# Well inside the 100 levels that a MongoDB document may have.
MAX_DEPTH = 50
MAX_EXPERIMENTS = 1_000_000
# Values in all configs together.
MAX_VALUES = 50_000_000
# seml's numbers for `randint_unique` come from shuffling the whole span, at 8 bytes an integer.
MAX_UNIQUE_SPAN = 50_000_000
# Python's parser can overflow the C stack on longer text.
MAX_LITERAL_CHARACTERS = 50_000
