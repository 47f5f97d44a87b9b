"""Files of arrays: NumPy, MATLAB, HDF5, NetCDF and raw binary."""
