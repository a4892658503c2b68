# Sets _parasol_words to what may come next, or to nothing if that is a file's name.
# Arguments: the program, the command if it is complete, the previous word, the current one.
_parasol_candidates() {
  _parasol_words=
  if [ -z "$2" ]; then
    _parasol_words="$(_parasol_commands) --help --version"
    return
  fi
  case $4 in
    -*)
      # A command's own flags are those of its help, be it in C++ or in Python.
      if [ "${_parasol_asked:-}" != "$1 $2" ]; then
        _parasol_flags=$("$1" "$2" --help 2>/dev/null |
          sed -n -e '/^[Uu]sage:/,/^$/p' -e 's/^  \(--[^ ]*\).*/\1/p' |
          grep -oE -e '--[a-z][a-z0-9.-]*' | sort -u)
        _parasol_asked="$1 $2"
      fi
      _parasol_words="$_parasol_flags --help"
      case $2 in sweep | check) _parasol_words="$_parasol_words $(_parasol_settings)" ;; esac
      ;;
    *)
      case $3 in
        rules | check-rule) _parasol_words=$(_parasol_choices --rule) ;;
        --*)
          _parasol_words=$(_parasol_choices "$3")
          case $2 in run | sweep | check) return ;; esac
          # Python's help lists choices as --kind {a,b}.
          [ -n "$_parasol_words" ] || _parasol_words=$("$1" "$2" --help 2>/dev/null |
            awk -v flag="$3" '$1 == flag && $2 ~ /^[{]/ { gsub(/[{},]/, " ", $2); print $2 }')
          ;;
      esac
      ;;
  esac
}
