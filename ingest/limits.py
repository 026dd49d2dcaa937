"""Sizes past which input is refused. Each is far above anything seen in a real trace."""

NAME_LENGTH = 100_000
DISTINCT_KERNELS = 200_000
SUM = 2**62  # of a run's nanoseconds, launches or bytes, which are added up in 64 bits
JSON_NESTING = 200
RESULTS_LENGTH = 2**28  # characters of a harness's JSON, which is decoded whole
DECOMPRESSED_BYTES = 64 * 2**30
# Real traces compress 10 to 100 times. Checking the ratio refuses a runaway file long before the size does.
COMPRESSION_RATIO = 700

# A year. A longer launch has a timestamp that is none, and is left out as impossible.
DURATION_NS = 365 * 86_400 * 10**9

# Past these, the kernels are kept and a warning says which detail of their ranges and operators is not.
DISTINCT_RANGES = 100_000  # names in one file, once their counters are gone
DISTINCT_SCOPES = 500_000  # combinations of ranges, operators and input sizes in one file
SCOPE_DEPTH = 128  # ranges, and likewise operators, that are open at once on one thread
SCOPE_NAME_LENGTH = 1000  # a longer name is cut, without a warning
