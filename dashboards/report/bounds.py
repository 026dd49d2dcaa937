"""How much of a store the page may hold."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bounds:
    incidents: int = 500
    findings: int = 250
    findings_of_parts: int = 20
    breakdowns: int = 300
    trees: int = 40
    tree_rows: int = 80
    grid_columns: int = 120
    grid_cells: int = 36_000
    forwarded_ids: int = 10_000
    gains: int = 100
    subjects: int = 5000
    stopped_subjects: int = 1000
    long_history: int = 300
    short_history: int = 30
    runs: int = 15_000
    points: int = 300_000
    name_characters: int = 1_000_000
