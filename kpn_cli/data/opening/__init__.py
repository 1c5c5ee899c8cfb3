"""Stage 1: from the bytes of a file, in any form, to a table whose first rows can be seen."""
