"""The public benchmarks: where their files are, how to read them, and their conversion."""
