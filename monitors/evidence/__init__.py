"""Why a kernel slowed, as far as it was measured."""
