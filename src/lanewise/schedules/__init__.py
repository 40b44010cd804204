"""The few loop shapes that every operator is made of, each with a CPU and a GPU form.

A schedule is a function that adds launches to a `Plan`. It sees real extents, but passes them to
its kernels as arguments: what it compiles depends on structure alone. It may choose a more
specialised kernel only for work that is large enough to repay the compiler.
"""
