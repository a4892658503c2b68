_parasol() {
  local command='' previous=$words[CURRENT-1]
  ((CURRENT < 3)) || command=$words[2]
  if compset -P 1 '--*='; then previous=${IPREFIX%=}; fi
  _parasol_candidates ${~words[1]} "$command" "$previous" "$PREFIX"
  compadd -- ${=_parasol_words} || _files
}
compdef _parasol parasol
