# shellcheck shell=sh
# relay-unit serve FOLDER ADDRESS:PORT PID | answer FOLDER: the commands of the transient unit kubejet-relay.
# It gives FOLDER/TOKEN/NAME to whoever asks for /TOKEN/NAME, for as long as the process PID lives. Only root can list the tokens.
set -eu
export LC_ALL=C
folder=$2

serve() {
  chroot --userspec=65534:65534 / systemd-socket-activate -l "$1" --accept --inetd /bin/sh "$0" answer "$folder" 2>/dev/null &
  while [ -d "/proc/$2" ] && kill -0 $!; do sleep 1; done
}

answer() {
  read -r _ path _
  # The rest has to be read, or the kernel would reset the connection before all is sent. It ends with a line of one character.
  while read -r header && [ ${#header} -gt 1 ]; do :; done
  case $path in *[!/A-Za-z0-9]*) path=/ ;; esac
  if [ -f "$folder$path" ] && [ "${path#/}" != "$path" ]; then
    printf 'HTTP/1.0 200 OK\r\n\r\n'
    exec cat "$folder$path"
  fi
  printf 'HTTP/1.0 404 Not Found\r\n\r\n'
}

case $1 in
  serve) serve "$3" "$4" ;;
  answer) answer ;;
esac
