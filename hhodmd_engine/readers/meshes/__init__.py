"""Cases and series of snapshots on a mesh, read through VTK."""
