"""Reading a sheet of earlier results, with a row for each figure of each run."""
