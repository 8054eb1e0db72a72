# shellcheck shell=bash
# Background processes. A pid file holds the start time too, so a reused pid is never taken for ours.

# start_time PID fails for a process that is gone or a zombie.
start_time() {
  local stat fields
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]} != Z ]] && echo "${fields[19]}"
}

# detach PIDFILE LOG COMMAND... starts the command in a session of its own.
detach() {
  setsid env --default-signal --chdir=/ "${@:3}" </dev/null >>"$2" 2>&1 &
  echo "$! $(start_time $!)" >"$1"
  disown
}

# is_running PIDFILE
is_running() {
  local pid started
  { read -r pid started <"$1"; } 2>/dev/null && [[ -n $started && $(start_time "$pid") == "$started" ]]
}

# terminate PIDFILE kills the process with its group, and waits until it is gone.
terminate() {
  local pid
  while is_running "$1"; do
    read -r pid _ <"$1"
    kill -9 -- "-$pid" "$pid" 2>/dev/null || true
    sleep 0.02
  done
  rm -f "$1"
}
