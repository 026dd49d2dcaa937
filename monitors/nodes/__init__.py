"""Learning how fast each of a runner's nodes is. Speeds are logarithms of time, so 0.04 is 4% slower."""
