"""Builds the kernel. The rest of the packaging is in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# `make test` also builds a kernel that checks every index, and runs the model's tests on it.
CHECKED = os.environ.get("STREAMNB_CHECKED") == "1"

# Fused multiply-adds would round differently from one loop or processor to the next.
FLAGS = ["-O0" if CHECKED else "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]
FLAGS.append("-fno-trapping-math")  # lets loops with a comparison use the vector units

kernel = Extension(
    "streamnb.model._kernel",
    ["streamnb/model/_kernel.pyx"],
    depends=sorted(map(str, Path("streamnb/model/kernel").glob("*.pxi"))),
    extra_compile_args=[] if sys.platform == "win32" else FLAGS,
)
setup(
    ext_modules=cythonize(
        [kernel],
        build_dir="build/checked/c" if CHECKED else "build/c",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    )
)
