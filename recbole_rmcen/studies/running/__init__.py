"""Running the tasks of a study in other processes."""
