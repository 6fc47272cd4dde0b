# Completion for gpuspin. Load it with: gpuspin completion fish | source
function __gpuspin_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l candidates ($words[1] __complete -- $words[2..] "$typed" 2>/dev/null)
    if set -q candidates[1]
        printf '%s\n' $candidates
    else
        __fish_complete_path "$typed"
    end
end
complete -c gpuspin -f -a '(__gpuspin_complete)'
