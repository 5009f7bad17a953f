//! The 80-bit floats that INCRBYFLOAT and HINCRBYFLOAT compute with.
