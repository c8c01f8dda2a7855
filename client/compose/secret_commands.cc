// Implements ResolveSecrets: runs the secrets' commands, and puts their output into the specs.
#include <unistd.h>

#include "absl/time/clock.h"
#include "base/pipes.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "client/compose/compose.h"
#include "client/compose/convert/secrets.h"

namespace uc {
namespace {

using Values = std::map<std::string, std::string>;

constexpr absl::Duration kTimeout = absl::Minutes(1);
constexpr size_t kMaxOutputBytes = 1 << 20;

absl::StatusOr<Child> Start(const SecretCommand& command, const Fd& output, bool use_terminal) {
  // The shell only changes the folder: the words reach the program as they are.
  std::vector<std::string> argv = {"sh", "-c", R"(cd -- "$1" && shift && exec "$@")", "x-command",
                                   command.folder};
  argv.insert(argv.end(), command.words.begin(), command.words.end());
  return Child::Spawn({.argv = argv,
                       .environment = command.environment,
                       .stdin_fd = use_terminal && isatty(STDIN_FILENO) == 1 ? STDIN_FILENO : -1,
                       .stdout_fd = output.get(),
                       .stderr_fd = use_terminal ? STDERR_FILENO : -1});
}

// Runs the command and returns its output. This waits for the program to exit and not for the pipe
// to close, because the program may start an agent that keeps the pipe open.
absl::StatusOr<std::string> Run(const SecretCommand& command, const Cancellation& cancellation,
                                bool use_terminal) {
  UC_ASSIGN_OR_RETURN(const Pipe pipe, Pipe::Open());
  UC_ASSIGN_OR_RETURN(Child child, Start(command, pipe.writer, use_terminal));
  const absl::Time deadline = absl::Now() + kTimeout;
  std::string output;
  std::optional<int> exit_code;
  while (!exit_code) {
    if (cancellation.cancelled()) return absl::CancelledError("interrupted");
    if (absl::Now() > deadline) return absl::DeadlineExceededError("did not finish in a minute");
    exit_code = child.Wait(absl::Milliseconds(20));
    ReadAvailable(pipe.reader, output, kMaxOutputBytes);
    if (output.size() > kMaxOutputBytes) {
      return absl::ResourceExhaustedError("printed more than the limit of 1 MiB");
    }
  }
  if (exit_code != 0)
    return absl::FailedPreconditionError(absl::StrCat("exited ", exit_code.value_or(0)));
  if (output.ends_with('\n')) output.resize(output.size() - (output.ends_with("\r\n") ? 2 : 1));
  return output;
}

void FillIn(const Values& values, compose::TextMap& secrets, compose::TextMap& plain) {
  for (auto entry = secrets.begin(); entry != secrets.end();) {
    const auto value = values.find(entry->second);
    if (value != values.end()) plain[entry->first] = value->second;
    entry = value == values.end() ? std::next(entry) : secrets.erase(entry);
  }
}

template <typename Process>
void FillIn(const Values& values, Process& process) {
  FillIn(values, *process.mutable_secret_environment(), *process.mutable_environment());
}

void FillInService(const Values& values, v1::ServiceSpec& spec) {
  v1::ContainerSpec& container = *spec.mutable_container();
  FillIn(values, container);
  if (spec.has_pre_deploy()) FillIn(values, *spec.mutable_pre_deploy());
  for (v1::Hook& hook : *container.mutable_pre_start()) FillIn(values, hook);
  for (v1::Hook& hook : *container.mutable_post_start()) FillIn(values, hook);
  for (v1::Hook& hook : *container.mutable_pre_stop()) FillIn(values, hook);
  if (container.has_logging()) {
    v1::Logging& logging = *container.mutable_logging();
    FillIn(values, *logging.mutable_secret_options(), *logging.mutable_options());
  }
  if (const auto users = values.find(spec.http().basic_auth().secret()); users != values.end()) {
    v1::HttpOptions::BasicAuth& auth = *spec.mutable_http()->mutable_basic_auth();
    auth.clear_secret();
    auth.set_users(users->second);
  }
  for (v1::File& file : *container.mutable_files()) {
    const auto value = values.find(file.name());
    if (!file.external() || value == values.end()) continue;
    file.set_name(file.name().substr(absl::string_view(compose::kCommandPrefix).size()));
    file.set_content(value->second);
    file.set_external(false);
  }
}

}  // namespace

absl::Status ResolveSecrets(ComposeProject& project, const Cancellation& cancellation,
                            bool use_terminal) {
  Values values;
  for (const auto& [name, command] : project.secret_commands) {
    UC_ASSIGN_OR_RETURN(values[compose::kCommandPrefix + name],
                        Annotate(Run(command, cancellation, use_terminal),
                                 absl::StrCat("the secret ", name, ": ", command.words.front())));
  }
  for (v1::ServiceSpec& spec : *project.deployment.mutable_services()) FillInService(values, spec);
  project.secret_commands.clear();
  return absl::OkStatus();
}

}  // namespace uc
