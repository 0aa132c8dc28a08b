#!/bin/sh
# Installs the product under $1, with its numba code compiled. Run it from the repository's root.
set -eu
python3 -m venv "$1"
"$1/bin/pip" install --quiet --no-cache-dir --disable-pip-version-check -c constraints.txt .
install -m 755 deploy/docker/entrypoint "$1/bin/entrypoint"
NUMBA_CACHE_DIR="$1/numba" "$1/bin/python" -I -m ctm_services.compile
chmod -R a+rX "$1/numba"
