_davit() {
  local IFS=$'\n' word="${COMP_WORDS[COMP_CWORD]}"
  COMPREPLY=($(compgen -W "$(davit __complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" | cut -f1)" -- "$word"))
}
complete -o default -F _davit davit
