"""Builds the compiled modules: one for each .pyx file. The rest is in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# "quick" skips the optimiser, for developers. "checked" also checks every index, for the tests.
BUILD = os.environ.get("STREAMNB_BUILD", "tuned")
CHECKED = BUILD == "checked"

# Fused multiply-adds would round differently from one loop or processor to the next.
FLAGS = ["-g0", "-ffp-contract=off", "-fno-math-errno"]
FLAGS.append("-fno-trapping-math")  # lets loops with a comparison use the vector units


def extension(source: Path) -> Extension:
    """The model is C, and gains from the full optimiser. The rest uses C++'s containers."""
    is_model = source.parent.name == "model"
    flags = [*FLAGS, "-O0" if BUILD != "tuned" else "-O3" if is_model else "-O2"]
    flags += [] if is_model else ["-std=c++17"]
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        language="c" if is_model else "c++",
        include_dirs=["."],
        extra_compile_args=[] if sys.platform == "win32" else flags,
    )


# The model's kernel takes longest, so it starts first.
sources = sorted(Path("streamnb").rglob("*.pyx"), key=lambda path: (path.stem != "_kernel", path))
setup(
    ext_modules=cythonize(
        list(map(extension, sources)),
        build_dir="build/checked/c" if CHECKED else "build/c",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
        quiet=True,
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
