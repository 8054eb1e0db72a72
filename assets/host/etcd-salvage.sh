# shellcheck shell=sh
# etcd-salvage DATA_DIR: print the database of a member that has no quorum, in the form of a snapshot.
# One that has restarted since answers no client. It takes no write either, so its file is at rest.
db=$1/member/snap/db
sum=$(sha256sum <"$db")
cat "$db"
# A snapshot ends with its checksum, in binary. If the file has changed after all, the two do not match.
for byte in $(printf '%s' "${sum%% *}" | sed 's/../& /g'); do printf '%b' "\\0$(printf %o "0x$byte")"; done
