// The scripts that `errand completion` prints. They know nothing of the commands: each Tab asks `errand __complete`, so
// a saved script stays right after an upgrade. The reply's first line is `words`, `files` or `folders`, and each further
// line is a candidate. No script evaluates a reply.

export const SHELLS = ['bash', 'zsh', 'fish'] as const;

export type Shell = (typeof SHELLS)[number];

// macOS has bash 3.2, which lacks `compopt` and `mapfile`. There, `-o default` offers files wherever nothing else fits.
const BASH = `# errand's completion for bash.
_errand() {
  local kind= candidate
  COMPREPLY=()
  # After a redirection comes a file.
  case $3 in *'<' | *'>') return 0 ;; esac
  {
    read -r kind
    while IFS= read -r candidate; do COMPREPLY+=("$candidate"); done
  } <<<"$(errand __complete bash "\${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)"
  case $kind in
    files) ;;
    folders) compopt +o default -o dirnames ;;
    *) compopt +o default && compopt -o nosort ;;
  esac 2>/dev/null
  return 0
}
complete -o default -F _errand errand
`;

const ZSH = `#compdef errand
# errand's completion for zsh.
_errand() {
  local -a candidates
  candidates=("\${(@f)$(errand __complete zsh "\${(@Q)words[2,CURRENT-1]}" "\${(Q)PREFIX}" 2>/dev/null)}")
  local kind=$candidates[1]
  shift candidates
  [[ $PREFIX == --*=* ]] && compset -P 1 '*='
  case $kind in
    files) _files ;;
    folders) _files -/ ;;
    *) _describe -V errand candidates ;;
  esac
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  # This file was found on fpath, and is itself the function that zsh has called.
  _errand "$@"
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
  compdef _errand errand
fi
`;

const FISH = `# errand's completion for fish.
function __errand_complete
    type -q errand; or return
    set -l words (commandline -opc)
    set -e words[1]
    set -l current (commandline -ct)
    set -l reply (errand __complete fish $words "$current" 2>/dev/null)
    switch "$reply[1]"
        case files
            # fish offers files for a command that it does not know.
            complete -C "__errand_files $current"
        case folders
            complete -C "__errand_files $current" | string match -- '*/'
        case words
            set -e reply[1]
            string join -- \\n $reply
    end
end
complete -c errand -e
complete -c errand -f -k -a '(__errand_complete)'
`;

export const SCRIPTS: Record<Shell, string> = { bash: BASH, zsh: ZSH, fish: FISH };
