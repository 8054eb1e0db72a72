# shellcheck shell=bash
# For the recipes that make a share of the mirror: ./files to serve and ./images to push.
mkdir files

# image "NAME:TAG..." [FLAGS] LAYER...; see `labtool image -h`.
image() { ../labtool/labtool image -layout images -names "$@"; }

# layer NAME DIR FILE... prints a new layer that holds the files in DIR.
layer() {
  install -D -t "layers/$1/$2" "${@:3}"
  echo "layers/$1"
}

# finish notes the files' checksums, so that `site vars` need not read the files.
finish() {
  rm -rf layers
  (cd files && sha256sum -- *) >checksums
}
