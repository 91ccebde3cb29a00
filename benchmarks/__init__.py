"""Races between rglm and its peers. `python -m benchmarks --help` lists the options."""
