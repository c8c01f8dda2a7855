// completion and manual, and the hidden command that the shells' scripts call.
#include <ostream>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status.h"
#include "base/threads.h"
#include "client/config.h"
#include "client/events.h"
#include "client/secrets.h"
#include "client/volumes.h"
#include "tools/uc/commands.h"
#include "tools/uc/framework/completion.h"
#include "tools/uc/framework/help.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

// Each script gives `uc __complete` the words up to the cursor. It gets a line for each candidate,
// with any description after a tab, or else ":files".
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

// A cluster that is out of reach must not hold up the shell for longer.
constexpr absl::Duration kLookupTimeout = absl::Seconds(3);

struct ScriptCommand {
  std::string shell;
};

struct CompleteCommand {
  Words words;
};

struct ManualCommand {
  std::string folder;
};

template <typename Items, typename NameOf>
Words NamesOf(const Items& items, NameOf name_of) {
  Words names;
  for (const auto& item : items) names.push_back(name_of(item));
  return names;
}

// With its project wherever the name alone would not do.
Words ShortestServiceNames(const v1::ListServicesResponse& list) {
  std::map<std::string, int> uses;
  for (const auto& entry : list.services()) ++uses[entry.service()];
  return NamesOf(list.services(), [&](const auto& entry) {
    return uses[entry.service()] == 1 ? entry.service() : entry.service() + "." + entry.project();
  });
}

absl::StatusOr<Words> NamesInCluster(Client& client, NameKind kind, const Cancellation& deadline) {
  const auto name = [](const auto& item) { return item.name(); };
  if (kind == NameKind::kMachine) {
    UC_ASSIGN_OR_RETURN(const auto list, client.ListMachines(deadline));
    return NamesOf(list.machines(), [](const auto& entry) { return entry.machine().name(); });
  }
  if (kind == NameKind::kVolume) {
    UC_ASSIGN_OR_RETURN(const auto list, Volumes(client).Find({}, deadline));
    return NamesOf(list.volumes(), [](const auto& info) { return info.volume().name(); });
  }
  if (kind == NameKind::kSecret) {
    UC_ASSIGN_OR_RETURN(const auto list, Secrets(client).List(deadline));
    return NamesOf(list.secrets(), name);
  }
  if (kind == NameKind::kWebhook) {
    UC_ASSIGN_OR_RETURN(const auto list, Webhooks(client).List(deadline));
    return NamesOf(list.webhooks(), name);
  }
  UC_ASSIGN_OR_RETURN(const auto list, client.ListServices("", deadline));
  if (kind == NameKind::kService) return ShortestServiceNames(list);
  return NamesOf(list.services(), [](const auto& entry) { return entry.project(); });
}

absl::StatusOr<Words> LookUpNames(Session& session, NameKind kind, const TypedFlags& typed) {
  Settings settings = WithEnvironment(typed.settings, session.console().environment);
  settings.local_socket = session.console().local_socket;
  if (kind == NameKind::kContext) {
    UC_ASSIGN_OR_RETURN(const Config config, LoadConfig(settings.config_path));
    return NamesOf(config.contexts, [](const auto& context) { return context.first; });
  }
  if (kind == NameKind::kComposeService) {
    // Standard input is the user's terminal.
    if (std::count(typed.compose_files.begin(), typed.compose_files.end(), "-") > 0) return Words();
    UC_ASSIGN_OR_RETURN(
        const ComposeProject project,
        LoadProject(session, {.files = typed.compose_files}, /*outline_only=*/true));
    return ServiceNames(project);
  }
  UC_ASSIGN_OR_RETURN(const Target target, ChooseTarget(settings));
  Cancellation deadline;
  TaskGroup timer;
  timer.Run([&](const Cancellation& stopping) {
    if (stopping.Sleep(kLookupTimeout)) deadline.Cancel();
  });
  const Cancellation::Hook on_interrupt(session.cancellation(), [&] { deadline.Cancel(); });
  Client client({.connections = target.connections, .dial = {.never_ask = true}});
  return NamesInCluster(client, kind, deadline);
}

absl::StatusOr<ExitCode> Execute(Session& session, const CompleteCommand& command) {
  const Completions found =
      Complete(OutlineCommands(), command.words, [&](NameKind kind, const TypedFlags& typed) {
        return LookUpNames(session, kind, typed).value_or(Words());
      });
  std::ostream& out = session.console().out;
  if (found.files) out << ":files\n";
  for (const auto& [word, help] : found.candidates) {
    out << word << (help.empty() ? "" : "\t") << help << "\n";
  }
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ScriptCommand& command) {
  session.console().out << (command.shell == "bash"  ? kBashScript
                            : command.shell == "zsh" ? kZshScript
                                                     : kFishScript);
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ManualCommand& command) {
  const std::string folder = session.PathOf(command.folder);
  UC_RETURN_IF_ERROR(MakeFolders(folder, 0755));
  const Outline root = OutlineCommands();
  for (const Outline* one : AllCommands(root)) {
    UC_RETURN_IF_ERROR(WriteFileAtomically(absl::StrCat(folder, "/", ManualName(*one), ".1"),
                                           ManualPage(*one), 0644));
  }
  return kDone;
}

}  // namespace

void DeclareShellCommands(Syntax root) {
  auto [app, script] =
      root.Command<ScriptCommand>("completion", "Print a shell's script for completing with Tab");
  app.Choice("SHELL", {"bash", "zsh", "fish"}, script.shell, "Which shell").Required();
  app.Examples({"source <(uc completion bash)", "uc completion zsh > \"${fpath[1]}/_uc\"",
                "uc completion fish > ~/.config/fish/completions/uc.fish"});

  auto [complete_app, complete] = root.Command<CompleteCommand>("__complete", "For those scripts");
  complete_app.Many("WORD", "", complete.words, "Those after `uc`, up to the cursor");
  complete_app.Hide();

  auto [manual_app, manual] = root.Command<ManualCommand>("manual", "Write the manual pages");
  manual_app.Name("FOLDER", "", manual.folder, "Where to").Required();
  manual_app.Hide();
}

}  // namespace uc::cli
