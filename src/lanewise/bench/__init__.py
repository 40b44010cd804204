"""The benchmark harness. A suite is a module in `suites` that lists cases."""
