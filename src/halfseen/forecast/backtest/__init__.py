"""Forecasting day by day, as if in real time: intervals, scores and the report."""
