"""A job over many files, which gives one row for each: here on threads, or on a Ray cluster."""
