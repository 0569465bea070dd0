#!/usr/bin/env bash
# Runs every test that this machine can, and says what it left out. It needs Rust and Python 3.11.
# .ci/install-tools installs the servers and targets for the rest.
set -euo pipefail
cd "$(dirname "$0")"
# Else Python compiles all of Meltano, Dask and the targets each time that a test starts one.
unset PYTHONDONTWRITEBYTECODE

# The unit tests are too short to repay an optimised build of their own.
cargo test --locked --lib --profile dev
cargo test --locked --test scenarios
export LAKEFILES_TAP="${CARGO_TARGET_DIR:-$PWD/target}/debug/tap-lakefiles"
python3 tests/contract/run.py "$LAKEFILES_TAP"
python3 tests/services/run.py
