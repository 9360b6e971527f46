"""Builds the compiled modules: one for each .pyx file. The rest is in pyproject.toml."""

import gc
import os
import sys
import threading
from pathlib import Path

from Cython.Build import cythonize
from Cython.Build.Dependencies import create_dependency_tree
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

# "quick" skips the optimiser. "checked" does too, and is only the model, with every index checked.
# "sanitized" is everything, under AddressSanitizer and UBSan.
# "threads" is too, under ThreadSanitizer.
BUILD = os.environ.get("STREAMNB_BUILD", "tuned")
CHECKED = BUILD == "checked"
SANITIZERS = {
    "sanitized": "-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -g1",
    "threads": "-fsanitize=thread -g1",
}
FOLDER = "streamnb/model" if CHECKED else "streamnb"
UTILITIES = "streamnb._cython"  # Cython's own support code, compiled once for all modules

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "emit_code_comments": False,
}
FLAGS = [
    "-g0",
    "-pipe",
    "-fvisibility=hidden",  # so that C++ templates are called directly
    "-fno-plt",
    "-Wno-misleading-indentation",  # on files this long, that one check takes many seconds
    "-ffp-contract=off",  # fused multiply-adds would round differently on each processor
    "-fno-math-errno",
    "-fno-trapping-math",  # lets loops with a comparison use the vector units
]
COMMON_HEADERS = ["Python.h", "atomic", "cmath", "deque", "ios", "mutex", "string", "vector"]


def extension(source: Path) -> Extension:
    """Arithmetic gains from -O3. The model is C but for its keys, and the rest is C++."""
    is_model = "model" in source.parts and "slots" not in source.parts
    is_c = source.suffix == ".c" or (is_model and source.stem not in ("_keys", "_shrinkage"))
    is_numeric = is_model or source.stem == "_history"
    flags = [*FLAGS, "-O0" if BUILD != "tuned" else "-O3" if is_numeric else "-O2"]
    flags += [] if is_c else ["-std=c++17"]
    flags += ["-w"] if BUILD == "quick" else []  # looking for warnings takes a tenth of the time
    checks = SANITIZERS.get(BUILD, "").split()
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        language=None if is_c else "c++",
        include_dirs=["."],
        extra_compile_args=[] if sys.platform == "win32" else flags + checks,
        extra_link_args=checks,
    )


def size(source: Path) -> int:
    return sum(map(os.path.getsize, create_dependency_tree().included_files(str(source))))


class BuildSideBySide(build_ext):
    """Cython translates one module at a time, while the compiler works on the earlier ones."""

    translating = threading.Lock()

    def build_extensions(self) -> None:
        # Set here, as an editable install drops the options that `setup()` gives this command.
        self.parallel = self.parallel or (os.cpu_count() or 1) + 1
        if BUILD == "quick" and sys.platform != "win32":
            self.precompile([ext for ext in self.extensions if ext.language == "c++"])
        super().build_extensions()

    def precompile(self, modules: list[Extension]) -> None:
        """Without the optimiser, a small C++ module's time goes to reading the same headers."""
        header = Path(self.build_temp, "prelude.cpp")
        header.parent.mkdir(parents=True, exist_ok=True)
        includes = "".join(f"#include <{name}>\n" for name in COMMON_HEADERS)
        header.write_text(f"#define PY_SSIZE_T_CLEAN\n{includes}")
        flags = extension(header).extra_compile_args
        (made,) = self.compiler.compile(
            [str(header)], self.build_temp, extra_preargs=["-x", "c++-header"], extra_postargs=flags
        )
        os.replace(made, f"{header}.gch")
        for ext in modules:
            ext.extra_compile_args += ["-include", str(header)]

    def build_extension(self, ext: Extension) -> None:
        folder = "build/checked/c" if CHECKED else "build/c"
        with self.translating:
            (made,) = cythonize(
                ext,
                build_dir=folder,
                compiler_directives=DIRECTIVES,
                shared_utility_qualified_name=UTILITIES,
                quiet=True,
            )
        ext.sources, ext.depends = made.sources, made.depends
        super().build_extension(ext)


gc.set_threshold(1_000_000)  # Cython would spend a fifth of its time looking for garbage
sources = list(Path(FOLDER).rglob("*.pyx"))
utilities = Path(*UTILITIES.split(".")).with_suffix(".c")
setup(
    # The largest start first, so that the cores finish together.
    ext_modules=list(map(extension, [utilities, *sorted(sources, key=size, reverse=True)])),
    packages=[
        "streamnb.connectors",
        *find_packages(include=["streamnb*"]),
        *(f"streamnb.connectors.{name}" for name in find_packages("connectors")),
    ],
    cmdclass={"build_ext": BuildSideBySide},
)
