"""One self-contained page, with each table and figure also as files for a paper."""

from pupiltune_analysis.report.page import write_report

__all__ = ["write_report"]
