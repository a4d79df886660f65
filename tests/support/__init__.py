"""Logs, models and hosts for the tests and the benchmarks."""
