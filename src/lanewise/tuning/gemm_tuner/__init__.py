"""Reads ACL's GEMM benchmark files, and writes the best configurations as its GemmTuner does.

There are two generations of files. Old ones (ACL 19.11 to 20.05) time one kernel, and give CSV
files. New ones (from 20.08) name a data type, time the packing too, and give JSON files.
"""
