#!/usr/bin/env bash
# The benchmarks: run.sh [peers|formats|loads|shaping|running|scale|growth|services|all]. They work in $BENCH_DIR, by default target/bench.
# `peers` needs 3 GB of disk, `formats`, `loads` and `scale` 12 GB; `loads`, `shaping`, `running` and `services` need .ci/install-tools.
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH="$PWD/tests/services" LAKEFILES_TAP="$PWD/target/release/tap-lakefiles"
folder="${BENCH_DIR:-$PWD/target/bench}"
python="$folder/venv/bin/python"

cargo build --release --locked
[ -x "$python" ] || python3 -m venv "$folder/venv"
"$python" -m pip install --quiet duckdb polars fastexcel xlsxwriter pyarrow fastavro lxml deltalake adbc-driver-postgresql 'dlt[postgres]'
[ -d "$folder/small_files" ] || "$python" bench/workloads.py "$folder"

parts="${1:-peers}"
[ "$parts" != all ] || parts="peers formats loads shaping running scale growth services"
for part in $parts; do
  case "$part" in
  peers) "$python" bench/compare.py "$LAKEFILES_TAP" "$folder" | tee /dev/stderr | "$python" bench/chart.py >"$folder/speed.svg" ;;
  *) "$python" "bench/$part.py" "$folder" ;;
  esac
done
