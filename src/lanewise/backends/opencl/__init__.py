"""The OpenCL back end: plain OpenCL C 1.2, run through pyopencl."""
