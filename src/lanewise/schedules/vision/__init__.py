"""The loops that only vision operators use: statistics, look-ups, features and their lists."""
