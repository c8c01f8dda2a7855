// `uc __complete` is the hidden command that the completion scripts call.
#include "base/threads.h"
#include "client/config.h"
#include "client/events.h"
#include "client/secrets.h"
#include "client/volumes.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/completion.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

// A cluster that is out of reach must not hold up the shell for longer.
constexpr absl::Duration kLookupTimeout = absl::Seconds(3);

template <typename Items, typename NameOf>
Words NamesOf(const Items& items, NameOf name_of) {
  Words names;
  for (const auto& item : items) names.push_back(name_of(item));
  return names;
}

// Returns each service's name, with its project only if the name alone is ambiguous.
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
    // Completion must not read standard input, which is the user's terminal.
    if (std::ranges::count(typed.compose_files, "-") > 0) return Words();
    UC_ASSIGN_OR_RETURN(const ComposeProject project,
                        LoadOutline(session, {.files = typed.compose_files}));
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

absl::StatusOr<ExitCode> RunComplete(Session& session, const Words& words) {
  const Completions found =
      Complete(DescribeCommands(), words, [&](NameKind kind, const TypedFlags& typed) {
        return LookUpNames(session, kind, typed).value_or(Words());
      });
  if (found.files) session.out() << ":files\n";
  for (const auto& [word, help] : found.candidates) {
    session.out() << word << (help.empty() ? "" : "\t") << help << "\n";
  }
  return kDone;
}

}  // namespace

void DeclareComplete(Syntax parent) {
  auto [command, words] = parent.Command("__complete", "For those scripts", RunComplete);
  command.Many("WORD", "", words, "Those after `uc`, up to the cursor");
  command.Hide();
}

}  // namespace uc::cli
