# shellcheck shell=sh
# processes: print the command lines of the kubelet and of the control plane's programs.
. ./lib.sh
processes
