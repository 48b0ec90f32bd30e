#!/bin/sh
# Runs one fork of one JMH benchmark, and writes its score to $OPS_FILE. The run has a fixed
# length, so the throughput is in proportion to the operations that it did.
# Usage: jmh.sh BENCHMARKS.JAR BENCHMARK [JMH OPTION...]
set -eu
jar=$1
shift
java -jar "$jar" -f 1 -bm thrpt -tu s -rf csv -rff "$OPS_FILE.csv" "$@"
awk -F, 'NR == 2 { print $5 }' "$OPS_FILE.csv" >"$OPS_FILE"
rm "$OPS_FILE.csv"
