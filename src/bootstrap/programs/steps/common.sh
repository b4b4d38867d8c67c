# shellcheck shell=bash
# What all steps use: the console, the log, and the marks of steps that have ended.

# The console is opened for each line, since a login prompt that starts takes it from those who hold it.
say() { printf 'davit: %s\n' "$*" | tee -a "$LOG" /dev/console || true; }

fail() {
  say "failed: $*"
  exit 1
}

run() {
  local status=0
  "$@" >"$OUTPUT" 2>&1 </dev/null || status=$?
  cat "$OUTPUT" >>"$LOG"
  return "$status"
}

# Anyone in the project can read the console, so secrets go.
redact() {
  sed -E 's/((password|token|secret|signature)=)[^ &]+/\1[secret]/gI
    s/\b([a-z0-9]{6})\.[a-z0-9]{16}\b/\1.[secret]/g; s|://[^ /]+@|://[secret]@|g; s/EnvVar\{.*/[secret]/'
}

# Quotes the errors of the last run, or else its end.
explain() {
  local line
  { grep -E '\[ERROR|^(error|E:|Err:|W: (GPG|OpenPGP|Failed))' "$OUTPUT" || cat "$OUTPUT"; } | tail -n 8 | redact |
    while IFS= read -r line; do say "| ${line:0:400}"; done
}

# must REASON COMMAND...
must() { run "${@:2}" || { explain; fail "$1"; }; }

# mark NAME: notes a step, once all that it wrote would survive a power cut.
mark() {
  sync -f /etc "$STATE"
  touch "$STATE/$1"
  sync "$STATE"
}

once() {
  [[ ! -e $STATE/$1 ]] || return 0
  "$@"
  mark "$1"
}

# systemd reads a new unit when it is started, so reloading all the others would only cost time.
enable_unit() { systemctl enable --now --no-reload "$@"; }

with_proxy() (
  set -a
  [[ ! -e /etc/davit/proxy.env ]] || source /etc/davit/proxy.env
  "$@"
)

user_commands() {
  [[ -e /etc/davit/$1 ]] || return 0
  say "running $1"
  must "one of the $1 failed" with_proxy bash -e "/etc/davit/$1"
}
before_kubeadm() { user_commands preKubeadmCommands; }
after_kubeadm() { user_commands postKubeadmCommands; }

# Waiting cures none of these. A runtime's version counts only if the runtime answered.
fail_if_unfit() {
  local checks='NumCPU|Mem|Swap|SystemVerification|KubeletVersion|FileExisting'
  grep -q '\[ERROR CRI' "$OUTPUT" || checks+='|ContainerRuntimeVersion'
  if grep -qE "\[ERROR ($checks)" "$OUTPUT"; then
    fail "this machine does not pass kubeadm's preflight checks"
  fi
}
