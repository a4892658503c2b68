# bash-completion reads this at the first Tab. Failing makes it fall back to file names.
_parasol_script=$("${1:-parasol}" completion bash 2>/dev/null) && eval "$_parasol_script"
