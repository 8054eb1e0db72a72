# shellcheck shell=sh
# fetch HOW NAME CHECKSUM VERSION SHAPE TARGET [CA CLIENT | BLOB]: verify a release file and lay it out for change.sh.
# HOW is "download", with a curl config on standard input, "uploaded", or "relayed" for the file BLOB, which relay.sh has verified.
# A file that was staged is not downloaded again.
# For an archive that was copied from another node, HOW is the checksum of that copy (sha256:...), which differs from CHECKSUM.
# SHAPE is "binary", with TARGET its path, or "flat" or "bin", archives whose files go into the folder TARGET.
# With the SHAPE "staged" the file is only kept, for an upgrade.
. ./lib.sh
how=$1 name=$2 checksum=$3 version=$4 shape=$5 target=$6
claim
take_turn "$name"
file=$state/incoming/$name.download tree=$state/incoming/$name

staged=$state/staged/${checksum#*:}
case $how in sha256:*) sent=$how ;; *) sent=$checksum ;; esac
drop_stale_relay
case $how in
  download)
    rm -f "$file"
    if [ -e "$staged" ]; then cp "$staged" "$file"; else mirror_curl "${7:-}" "${8:-}" -o "$file"; fi
    ;;
  relayed) cp --remove-destination "$7" "$file" ;;
esac

if [ "$how" = relayed ]; then sum=${sent#*:}; else sum=$(checksum_of "${sent%%:*}" "$file"); fi
if [ "$sum" != "${sent#*:}" ]; then
  rm -f "$file" "$staged"
  echo "$name arrived with the checksum $sum, not ${sent#*:}" >&2
  exit 1
fi
if [ "$shape" = staged ]; then
  place "$file" "$staged"
  exit 0
fi

rm -rf "$tree"
if [ "$shape" = binary ]; then
  mkdir -p "$tree${target%/*}"
  mv "$file" "$tree$target"
  chmod 755 "$tree$target"
else
  strip=0
  [ "$shape" = flat ] || strip=1
  mkdir -p "$tree$target"
  tar -xzf "$file" -C "$tree$target" --no-same-owner --no-same-permissions --strip-components "$strip"
  rm "$file"
  # Licence and readme files have no place among programs.
  find "$tree$target" -type f ! -perm -u+x -delete
fi

# Record the installed files' checksums. They only have to detect later damage, for which a CRC is enough and far cheaper.
sums=$(cd "$tree" && find . -type f -exec cksum {} + | sed 's| \./| /|' | sort -k3)
[ -n "$sums" ] || { echo "$name holds no program" >&2; exit 1; }
mkdir -p "$tree$state/programs"
printf '%s %s\n%s\n' "$checksum" "$version" "$sums" >"$tree$state/programs/$name"
