#compdef gpuspin
# Completion for gpuspin. Load it after compinit with: source <(gpuspin completion zsh)
_gpuspin() {
	local -a candidates
	candidates=(${(f)"$("${words[1]}" __complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if (( ${#candidates} )); then
		candidates=("${(@)candidates/$'\t'/:}")
		_describe gpuspin candidates
	else
		compset -P '--*='
		_files
	fi
}
if [[ ${funcstack[1]} == _gpuspin ]]; then
	_gpuspin "$@"
else
	compdef _gpuspin gpuspin
fi
