#!/bin/sh
# A transformer for jitlens retransform --with: if Matrix.multiply is hot, it answers with the
# version in parallel/. Printing nothing leaves a class as it is.
set -eu
[ "$JITLENS_CLASS" = Matrix ] || exit 0
echo "$JITLENS_METHODS" | grep -q '^multiply(' || exit 0

# The other class that javac writes there, MatrixRow, is defined in Matrix's loader.
javac -g -d "$JITLENS_EXTRA" "$(dirname "$0")"/parallel/*.java >&2
cat "$JITLENS_EXTRA/Matrix.class"
