"""From numbers to answers: metrics, significance, tables, figures and the report."""
