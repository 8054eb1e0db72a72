# shellcheck shell=sh
# rewrite PATH: give a file the content on standard input, once all of that has arrived.
. ./lib.sh
take_config
cat "$config" >"$1"
sync "$1"
