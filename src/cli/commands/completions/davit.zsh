#compdef davit
_davit() {
  local -a offers=(${(f)"$(davit __complete -- "${(@)words[2,CURRENT]}" | tr '\t' :)"})
  if (( $#offers )); then _describe davit offers; else _files; fi
}
if [[ $funcstack[1] == _davit ]]; then _davit; else compdef _davit davit; fi
