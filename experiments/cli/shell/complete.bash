_parasol() {
  local command='' previous=$3
  ((COMP_CWORD < 2)) || command=${COMP_WORDS[1]}
  # Bash splits --rule=ad into three words.
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  _parasol_candidates "${1/#\~/$HOME}" "$command" "$previous" "$2"
  mapfile -t COMPREPLY < <(compgen -W "$_parasol_words" -- "$2" | sort -u)
}
complete -o default -F _parasol parasol
