# shellcheck shell=bash
# Source this file to put what tests/install-tools installed on the PATH.
TOOLS=${CRASHTAIL_TOOLS:-${TMPDIR:-/var/tmp}/crashtail-tools}
export PATH=$TOOLS/venv/bin:$TOOLS/conda/bin:$PATH:/usr/sbin
