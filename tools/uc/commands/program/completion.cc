// `uc completion` prints a shell's completion script.
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

// Each script passes `uc __complete` the words up to the cursor. The reply is one line for each
// candidate, with any description after a tab, or else the line ":files".
constexpr absl::string_view kBashScript = R"sh(# bash completion for uc
_uc() {
  local line=${COMP_LINE:0:COMP_POINT} words word help
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  # bash replaces only what follows the last = or : of the word.
  local kept=${words[-1]%"$2"}
  COMPREPLY=()
  while IFS=$'\t' read -r word help; do
    if [[ $word == :files ]]; then
      compopt -o default 2>/dev/null
    else
      COMPREPLY+=("${word#"$kept"}")
    fi
  done < <("${1/#\~/$HOME}" __complete -- "${words[@]:1}" 2>/dev/null)
}
complete -F _uc uc
)sh";

constexpr absl::string_view kZshScript = R"sh(#compdef uc
_uc() {
  local -a lines
  lines=(${(f)"$(${~words[1]} __complete -- "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  if [[ $lines[1] == :files ]]; then
    compset -P '--*='
    _files
  else
    lines=("${(@)lines/$'\t'/:}")
    _describe uc lines
  fi
}
if [[ $funcstack[1] == _uc ]]; then _uc "$@"; else compdef _uc uc; fi
)sh";

constexpr absl::string_view kFishScript = R"sh(# fish completion for uc
function __uc_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l lines ($words[1] __complete -- $words[2..] "$current" 2>/dev/null)
    if test "$lines[1]" = :files
        __fish_complete_path "$current"
    else
        string join \n -- $lines
    end
end
complete -c uc -f -a '(__uc_complete)'
)sh";

absl::StatusOr<ExitCode> RunCompletion(Session& session, const std::string& shell) {
  session.out() << (shell == "bash" ? kBashScript : shell == "zsh" ? kZshScript : kFishScript);
  return kDone;
}

}  // namespace

void DeclareCompletion(Syntax parent) {
  auto [command, shell] =
      parent.Command("completion", "Print a shell's script for completing with Tab", RunCompletion);
  command.Choice("SHELL", {"bash", "zsh", "fish"}, shell, "Which shell").Required();
  command.Examples({"source <(uc completion bash)", "uc completion zsh > \"${fpath[1]}/_uc\"",
                    "uc completion fish > ~/.config/fish/completions/uc.fish"});
}

}  // namespace uc::cli
