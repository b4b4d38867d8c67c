# shellcheck shell=bash
# Says on the console why containerd, the kubelet or a static pod does not run. Nothing else can carry word from there.

journal() { journalctl -b -o cat -n 500 "_SYSTEMD_UNIT=$1.service"; }

# Without its time and source line, which would make each repetition look new.
last_error() {
  grep -aE '^([EF][0-9]{4} |[Ee]rror|panic|containerd: |flag provided|invalid (value|boolean))|level"?[=:]"?(error|fatal)' |
    tail -n 1 | sed -E 's/^[EF][0-9]{4} [^]]*\] //; s/"?(time|ts)"?[=:]"[^"]*"[ ,]//' | redact | cut -c -600
}

# Both succeed if the program runs, and otherwise print its complaint if it has one.
check_unit() {
  ! systemctl is-active "$1" >/dev/null || return 0
  # One that is starting, or waits its turn after a reboot, has not failed, whatever it has logged so far.
  [[ -z $(systemctl show -p Job --value "$1") ]] || return 1
  case $(systemctl is-active "$1") in
  active) return 0 ;;
  inactive) [[ ! -e $STATE/done ]] || echo "it is stopped" ;;
  # A kubelet fails by design until kubeadm has written its files.
  *) journal "$1" | last_error | grep -vE '(config\.yaml|kubelet\.conf).*no such file' ;;
  esac
  return 1
}

# shellcheck disable=SC2153 # NAME is a setting.
check_pod() {
  local log booted
  ! grep -qsx "${1:0:15}" /proc/[0-9]*/comm || return 0
  booted=$(sed -n 's/^btime /@/p' /proc/stat)
  log=$(find /var/log/pods/kube-system_"$1-$NAME"_*/"$1" -name '*.log' -newermt "$booted" -printf '%T@ %p\n' 2>/dev/null |
    sort -n | tail -n 1)
  if [[ $log ]]; then
    tail -n 1000 "${log#* }" | cut -d ' ' -f 4- | last_error
  else
    journal kubelet | grep -a "Error syncing pod.*$1-$NAME" | last_error
  fi
  return 1
}

# It takes two looks in a row to tell a failure from a restart, and three to tell a recovery from a crash loop.
watch_programs() {
  local name text check
  local -A good bad said
  trap - ERR
  set +e +u
  while :; do
    for name in containerd kubelet etcd kube-{apiserver,controller-manager,scheduler,vip}; do
      check=check_unit
      if [[ $name != containerd && $name != kubelet ]]; then
        [[ -e /etc/kubernetes/manifests/$name.yaml ]] || continue
        check=check_pod
      fi
      if text=$("$check" "$name"); then
        bad[$name]=0
        if ((++good[$name] == 3)) && rm "$STATE/$name.complains" 2>/dev/null; then
          said[$name]=
          say "$name runs again"
        fi
      else
        good[$name]=0
        if ((++bad[$name] >= 2)) && [[ $text && $text != "${said[$name]}" ]]; then
          said[$name]=$text
          touch "$STATE/$name.complains"
          say "$name complains: $text"
        fi
      fi
    done
    # A look starts dozens of processes, and more of them would slow the boot.
    sleep 6
  done
}

# A machine that cannot explain itself can still be a node.
start_watch() { run enable_unit --no-block davit-complaints || true; }
