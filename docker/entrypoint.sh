#!/bin/sh
# Numba reads a cache only from a folder that it can write, so it gets a copy of the image's.
# A volume would not do: it would outlive the code that its kernels were compiled from.
cp -R /opt/streamrank/kernels/. "$NUMBA_CACHE_DIR" ||
    echo "streamrank: mount a tmpfs at /tmp, or each start compiles the kernels again" >&2
exec streamrank "$@"
