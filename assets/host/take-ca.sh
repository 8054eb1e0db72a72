# shellcheck shell=sh
# take-ca: install the tar of CA files on standard input. A file that is already there is never replaced.
. ./lib.sh
pki=/etc/kubernetes/pki tree=$state/incoming/ca
rm -rf "$tree"
mkdir "$tree"
tar -xpf - -C "$tree"
find "$tree" -type f | while IFS= read -r new; do
  [ -s "$pki${new#"$tree"}" ] || place "$new" "$pki${new#"$tree"}"
done
rm -rf "$tree"
