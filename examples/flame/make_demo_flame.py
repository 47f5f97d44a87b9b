"""Make the small flame that `hhodmd demo` sends: the variables of the paper's Table 4 on a coarse grid.

python -m examples.flame.make_demo_flame flame_20hz.npz client/hhodmd/demo_flame.npz
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from examples.flame.expand_flame import R_MAX, expand

NAMES = ["T", "CH4", "O2", "N2", "CO2", "H2O", "CO", "NO", "NO2", "N2O", "HO2", "O", "OH", "CH3", "H2O2"]
NX, NY = 40, 24
BITS = 19


def compressible(field: NDArray[np.float64]) -> NDArray[np.float32]:
    """Rounded to about BITS bits of its largest value, which lets the file fit in 5 MB."""
    quantum = 2.0 ** (np.ceil(np.log2(field.max())) - BITS)
    return np.asarray(np.round(field / quantum) * quantum, dtype=np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", type=Path, help=".npz written by make_flame.py")
    parser.add_argument("out", type=Path, help=".npz to write")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder, np.load(arguments.library) as library:
        names = expand(arguments.library, Path(folder, "flame.npy"), NX, NY, "float64")
        tensor = np.load(Path(folder, "flame.npy"))
        np.savez_compressed(
            arguments.out,
            flame=np.stack([compressible(tensor[names.index(name)]) for name in NAMES]),
            names=NAMES,
            units=["K"] + [""] * (len(NAMES) - 1),
            times=library["dt"] * np.arange(tensor.shape[-1]),
            x=np.linspace(library["x_knots"][0], library["x_knots"][-1], NX),
            r=np.linspace(0, R_MAX, NY),
        )


if __name__ == "__main__":
    main()
