"""Compiles the Cython and `.proto` files, and installs each top-level folder under `batchmate`.

BATCHMATE_BUILD picks the compiler settings: `portable` (the default), `native` (for this CPU
alone), `checked` (bounds checks and AddressSanitizer) or `quick` (not optimised).
"""

import os
import platform
import shutil
import sys
from pathlib import Path

from Cython.Build import cythonize
from grpc_tools import protoc
from setuptools import Extension, setup

LAYERS = (
    "common",
    "board",
    "nn",
    "search",
    "engine",
    "uci",
    "arena",
    "data",
    "cluster",
    "training",
    "model",
)
ROOTS = {"batchmate": Path("app")} | {f"batchmate.{layer}": Path(layer) for layer in LAYERS}
PACKAGES = {
    ".".join([name, *marker.parent.relative_to(root).parts]): marker.parent
    for name, root in ROOTS.items()
    for marker in sorted(root.rglob("__init__.py"))
}
FLAVOUR = os.environ.get("BATCHMATE_BUILD", "portable")
if FLAVOUR not in ("portable", "native", "checked", "quick"):
    sys.exit(f"BATCHMATE_BUILD must be portable, native, checked or quick, not {FLAVOUR!r}")
CHECKED = FLAVOUR == "checked"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if CHECKED else []


def compiler_flags() -> list[str]:
    if sys.platform == "win32":
        return ["/O2", "/arch:AVX2"] if FLAVOUR == "native" else ["/O2"]
    if CHECKED:
        return ["-O1", "-g", "-fno-omit-frame-pointer", *SANITIZERS]
    if FLAVOUR == "quick":
        return ["-O0", "-g0"]
    flags = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"]
    if FLAVOUR == "native":
        return [*flags, "-march=native"]
    # NumPy itself needs POPCNT on x86-64, so asking for it shuts nobody out.
    return [*flags, "-mpopcnt"] if platform.machine() == "x86_64" else flags


def stage_headers() -> Path:
    """Lay the `.pxd` files out by import name, which is how Cython looks for them."""
    include = Path("build", "include")
    shutil.rmtree(include, ignore_errors=True)
    for name, folder in PACKAGES.items():
        target = include.joinpath(*name.split("."))
        target.mkdir(parents=True)
        for header in [folder / "__init__.py", *folder.glob("*.pxd")]:
            shutil.copy2(header, target)
    return include


def compile_proto(source: Path) -> None:
    target = source.with_suffix(".binpb")
    if target.exists() and target.stat().st_mtime >= source.stat().st_mtime:
        return
    if protoc.main(["protoc", f"-I{source.parent}", f"--descriptor_set_out={target}", source.name]):
        sys.exit(f"{source} does not compile")


for proto in Path("nn").rglob("*.proto"):
    compile_proto(proto)

extensions = [
    Extension(
        f"{name}.{source.stem}",
        [source.as_posix()],
        include_dirs=["."],
        extra_compile_args=compiler_flags(),
        extra_link_args=SANITIZERS,
    )
    for name, folder in PACKAGES.items()
    for source in sorted(folder.glob("*.pyx"))
]

setup(
    packages=list(PACKAGES),
    package_dir={name: root.as_posix() for name, root in ROOTS.items()},
    package_data={
        "": ["*.pyi", "*.binpb", "py.typed"],
        "batchmate.arena.analysis.page": ["report.*", "script/*.js"],
        "batchmate.model": ["*.onnx", "*.md"],
    },
    include_package_data=False,
    ext_modules=cythonize(
        extensions,
        build_dir=f"build/{FLAVOUR}",
        include_path=[str(stage_headers())],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
