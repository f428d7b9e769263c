"""Starts the nodes and plays a camera to them, for the demo, the tests and the benchmarks."""
