"""Running benchmarks on GPU machines, and bringing their traces home."""
