"""The atomic files of a data set."""
