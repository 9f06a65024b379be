"""The parts of `speed.py`: `cases` say what to measure, and `programs` do the work."""
