"""Finding the commit behind a finding, by building and measuring the commits in between."""
