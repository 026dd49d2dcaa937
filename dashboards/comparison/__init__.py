"""Comparisons as people read them, in a terminal or in a comment."""

from kernelwatch.dashboards.comparison.markdown import (
    as_markdown,
    error_as_markdown,
    has_passed,
    shorter_forms,
)
from kernelwatch.dashboards.comparison.text import as_text

__all__ = ["as_markdown", "as_text", "error_as_markdown", "has_passed", "shorter_forms"]
