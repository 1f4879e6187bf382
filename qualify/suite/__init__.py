"""Many scenarios under one budget and one verdict: the files of a folder, or the rows of a table."""
