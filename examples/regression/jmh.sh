#!/bin/sh
# Runs one fork of one JMH benchmark, and writes its score to $OPS_FILE. The run has a fixed
# length, so the throughput is in proportion to the operations that it did.
# Usage: jmh.sh BENCHMARKS.JAR BENCHMARK [JMH OPTION...]
set -eu
: "${OPS_FILE:?is not set; run this through record-runs.sh}"
jar=$1
shift
# Unlike JMH's CSV, its JSON has the same numbers in every locale.
java -jar "$jar" -f 1 -foe true -bm thrpt -tu s -rf json -rff "$OPS_FILE.json" "$@"
sed -n '/"primaryMetric"/ { n; s/.*"score" : \([^,]*\),/\1/p; }' "$OPS_FILE.json" >"$OPS_FILE"
rm "$OPS_FILE.json"
if [ "$(wc -l <"$OPS_FILE")" -ne 1 ]; then
  echo "$0: JMH gave several scores; name one benchmark, and one value of each parameter with -p" >&2
  exit 2
fi
