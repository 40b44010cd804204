"""The libraries that Lanewise races, and the ways of calling them that suites share."""
