# Steps of CI, in turn or side by side.

step() {
  echo "== $* (at ${SECONDS}s)"
  "$@"
}

declare -A pids logs

# start NAME CMD...: runs CMD in the background, and keeps its output for `finish NAME`, which ends as CMD did.
start() {
  logs[$1]=$(mktemp)
  "${@:2}" >"${logs[$1]}" 2>&1 &
  pids[$1]=$!
}

finish() {
  local status=0
  wait "${pids[$1]}" || status=$?
  if ((status == 0)); then tail -n 100 "${logs[$1]}"; else cat "${logs[$1]}"; fi
  rm "${logs[$1]}"
  return $status
}
