# Completion for gpuspin. Load it with: source <(gpuspin completion bash)
_gpuspin() {
	local word _
	COMPREPLY=()
	while IFS=$'\t' read -r word _; do
		COMPREPLY+=("$word")
	done < <("${COMP_WORDS[0]}" __complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _gpuspin gpuspin
