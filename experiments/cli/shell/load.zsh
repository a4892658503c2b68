#compdef parasol
# zsh reads this at the first Tab. The script replaces this function with the real one.
local script
script=$(${~words[1]} completion zsh 2>/dev/null) && eval "$script" && _parasol "$@"
