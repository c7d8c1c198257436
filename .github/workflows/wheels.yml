name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, windows-2022, macos-14]
        python: [cp311, cp312, cp313]
    steps:
      - uses: actions/checkout@v4
      # It builds the wheel, installs it in a clean environment and runs the tests there.
      # Tests that need the reference data, Stockfish or a card skip themselves, and
      # those of training are left out, because PyTorch is a download of gigabytes.
      - uses: pypa/cibuildwheel@v3.2.1
        env:
          CIBW_BUILD: ${{ matrix.python }}-*
          CIBW_ARCHS: auto64
          CIBW_SKIP: "*-musllinux_*" # ONNX Runtime has no wheel for musl.
          CIBW_TEST_REQUIRES: hypothesis playwright pytest pytest-timeout
          CIBW_TEST_COMMAND: python -m pytest {project}/tests --ignore {project}/tests/training
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}-${{ matrix.python }}
          path: wheelhouse/*.whl

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
