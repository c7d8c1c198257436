# Only Cython code uses this module: its interface is selection.pxd.
