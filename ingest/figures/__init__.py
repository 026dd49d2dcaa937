"""The figures that a benchmark prints about itself."""

from kernelwatch.ingest.figures.figure import Figure
from kernelwatch.ingest.figures.reading import read_figures
from kernelwatch.ingest.figures.rules import FigureRule

__all__ = ["Figure", "FigureRule", "read_figures"]
