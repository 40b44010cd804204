"""A module for each family of operators, whose functions are marked `@adapts("op", ...)`."""
