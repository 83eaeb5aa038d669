"""The compiled extensions. Everything else is in pyproject.toml."""

import platform
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, PlatformError

KERNEL = Path("gensim_jose/plugin/kernel")
SIMD = KERNEL / "simd"
CORE = Path("gensim_jose/core")

# One wheel serves every Python from 3.9 on. Only CPython with the GIL has a stable ABI.
IS_STABLE = sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED")

NO_COMPILER = """

gensim-jose has C extensions, and no C compiler works here ({cause}).
Either install a wheel, which needs none:   pip install gensim_jose-*.whl
or install a compiler, and try again:
  Windows          Microsoft's "Build Tools for Visual Studio", with "Desktop development with C++"
  macOS            xcode-select --install
  Debian, Ubuntu   apt-get install gcc python3-dev
  Fedora, RHEL     dnf install gcc python3-devel
"""

# No -march=native, which ties a wheel to one processor, and no -ffast-math, which changes
# the whole process's floating-point mode.
COMMON_FLAGS = {"unix": ["-O3", "-g0", "-fno-math-errno"], "msvc": ["/O2", "/std:c11"]}

# Only these files may use these instructions; step.c checks the processor before calling them.
X86_FLAGS = {
    "build_avx2.c": {"unix": ["-mavx2", "-mfma", "-mpopcnt"], "msvc": ["/arch:AVX2"]},
    "build_avx512.c": {"unix": ["-mavx512f", "-mfma", "-mpopcnt"], "msvc": ["/arch:AVX512"]},
}


def x86_flags(source: str, family: str) -> list[str]:
    flags = X86_FLAGS[Path(source).name][family]
    if platform.system() == "Darwin":  # one command may build for both Intel and Apple chips
        return [part for flag in flags for part in ("-Xarch_x86_64", flag)]
    return flags if sysconfig.get_platform().endswith(("x86_64", "amd64")) else []


class BuildWithFlagsPerFile(build_ext):
    def build_extensions(self) -> None:
        """Tell a missing compiler, or missing headers, from a fault in our own code."""
        probe = Path(self.build_temp, "probe.c")
        probe.parent.mkdir(parents=True, exist_ok=True)
        probe.write_text("#include <Python.h>\n")
        try:
            self.compiler.compile([str(probe)], output_dir=self.build_temp)
        except (CCompilerError, PlatformError, OSError) as error:
            raise PlatformError(NO_COMPILER.format(cause=error)) from None
        super().build_extensions()

    def build_extension(self, ext: Extension) -> None:
        family = "msvc" if self.compiler.compiler_type == "msvc" else "unix"
        sources = ext.sources
        ext.extra_compile_args = COMMON_FLAGS[family]
        ext.sources = [source for source in sources if Path(source).name not in X86_FLAGS]
        ext.extra_objects = [
            built
            for source in sources
            if source not in ext.sources
            for built in self.compiler.compile(
                [source],
                output_dir=self.build_temp,
                extra_postargs=COMMON_FLAGS[family] + x86_flags(source, family),
            )
        ]
        super().build_extension(ext)
        ext.sources = sources


def extension(name: str, c_sources: Iterable[Path] = ()) -> Extension:
    """Sources are sorted, so that a build repeats."""
    included = [*SIMD.iterdir(), *KERNEL.glob("*.pxi"), CORE / "arrays.pxi", CORE / "prefetch.h"]
    return Extension(
        name,
        [f"{name.replace('.', '/')}.pyx", *sorted(path.as_posix() for path in c_sources)],
        include_dirs=["gensim_jose"],
        depends=sorted(path.as_posix() for path in included),
        define_macros=[("Py_LIMITED_API", "0x03090000")] if IS_STABLE else [],
        py_limited_api=IS_STABLE,
    )


EXTENSIONS = [
    extension("gensim_jose.plugin.kernel.jose_inner", SIMD.glob("*.c")),
    extension("gensim_jose.corpus.scanner"),
    extension("gensim_jose.corpus.numbering"),
    extension("gensim_jose.corpus.hashing"),
]

setup(
    ext_modules=cythonize(EXTENSIONS, build_dir="build/cython"),
    cmdclass={"build_ext": BuildWithFlagsPerFile},
    options={"bdist_wheel": {"py_limited_api": "cp39"}} if IS_STABLE else {},
)
