"""Users' tables, atomic files, benchmarks and run folders."""
