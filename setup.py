"""The compiled extensions. Everything else is in pyproject.toml."""

import platform
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SIMD = Path("gensim_jose/simd")
KERNEL = Path("gensim_jose/kernel")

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


EXTENSIONS = [
    Extension(
        "gensim_jose.jose_inner",
        ["gensim_jose/jose_inner.pyx", *sorted(path.as_posix() for path in SIMD.glob("*.c"))],
        include_dirs=["gensim_jose"],
        depends=sorted(path.as_posix() for path in [*SIMD.iterdir(), *KERNEL.iterdir()]),
    ),
    Extension(
        "gensim_jose.corpus.scanner",
        ["gensim_jose/corpus/scanner.pyx"],
        include_dirs=["gensim_jose"],
    ),
    Extension("gensim_jose.corpus.numbering", ["gensim_jose/corpus/numbering.pyx"]),
]

setup(
    ext_modules=cythonize(EXTENSIONS, build_dir="build/cython"),
    cmdclass={"build_ext": BuildWithFlagsPerFile},
)
