"""Sizes past which input is refused. Each is far above anything seen in a real trace."""

NAME_LENGTH = 100_000
DISTINCT_KERNELS = 200_000
JSON_NESTING = 200
DECOMPRESSED_BYTES = 64 * 2**30
# Real traces compress 10 to 100 times. Checking the ratio refuses a runaway file long before the size does.
COMPRESSION_RATIO = 700
