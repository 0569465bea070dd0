name: Wheels and binaries

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

# A little faster on JSON and xlsx, for a build that is too slow to ask of every user.
env:
  CARGO_PROFILE_RELEASE_LTO: fat
  CARGO_PROFILE_RELEASE_CODEGEN_UNITS: "1"

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: ilammy/setup-nasm@v1
        if: runner.os == 'Windows'
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --out wheels
      - name: Try the wheel
        run: |
          python -m pip install wheels/*.whl
          tap-lakefiles --config sample_configs/csv.json | grep -c RECORD
      - name: Pack the binary with its completions
        run: |
          python -m zipfile --extract wheels/*.whl unpacked
          mkdir -p package/completions
          cp unpacked/*.data/scripts/tap-lakefiles* README.md LICENSE-* package/
          chmod +x package/tap-lakefiles*
          for shell in bash zsh fish powershell; do
            tap-lakefiles --completions "$shell" > "package/completions/tap-lakefiles.$shell"
          done
          tar -czf "wheels/tap-lakefiles-${{ matrix.target }}.tar.gz" -C package .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: wheels

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
