# shellcheck shell=bash
# Secret files come in a parcel, never in user data. PARCEL says when this machine needs it: first, last or none.

take_parcel() {
  if [[ $TASK == join ]]; then fetch_parcel; else await_parcel; fi
  must "cannot write the files of its parcel" /etc/davit/parcel open "$STATE/parcel"
  if [[ $PARCEL == first ]]; then
    # It may have added to the settings, and to those of what is running already.
    source /etc/davit/settings
    run systemctl daemon-reload || true
    run systemctl try-restart containerd || true
  fi
}

need_parcel() {
  [[ $PARCEL != none ]] || return 0
  once take_parcel
  # Emptied and not removed, so that no receiver ever waits for it again.
  : >"$STATE/parcel"
}
