# shellcheck shell=sh
# disk-sync DIR COUNT: print the nanoseconds that so many writes take on DIR's disk, each the size of one of etcd's and each flushed.
dir=$1
while [ ! -d "$dir/" ]; do dir=${dir%/*}; done
file=$(mktemp "$dir/.kubejet-disk.XXXXXX")
# It has no name from here on, so that nothing is left if the run is killed.
exec 3>"$file"
rm "$file"
began=$(date +%s%N)
timeout 10 dd if=/dev/zero of=/proc/self/fd/3 bs=2300 count="$2" oflag=dsync status=none || [ $? = 124 ]
echo $(($(date +%s%N) - began))
