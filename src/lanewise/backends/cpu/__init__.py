"""The CPU back end: LLVM IR, compiled in the process and run by a native thread pool."""
