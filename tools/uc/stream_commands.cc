// exec, proxy and cp.
#include <filesystem>
#include <ostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "client/copy.h"
#include "client/proxy.h"
#include "resolver/quote.h"
#include "tools/uc/framework/attach.h"
#include "tools/uc/commands.h"
#include "tools/uc/output/json.h"
#include "tools/uc/commands/service/replica_finder.h"
#include "tools/uc/run_spec.h"

namespace uc::cli {
namespace {

struct ExecCommand {
  std::string target;
  Words command;
  std::string container;
  Words environment;
  std::string user;
  std::string working_dir;
  bool no_terminal = false;
  bool detach = false;
  // Docker's -i and -t.
  bool interactive = false;
  bool terminal = false;
};

struct ProxyCommand {
  std::string target;
  // Without selector and callbacks.
  ProxyOptions options;
};

// One side of a copy.
struct CopyPlace {
  // Empty for a local path.
  std::string target;
  std::string path;
};

struct CopyCommand {
  CopyPlace from;
  CopyPlace to;
  bool follow_link = false;
  bool archive = false;
  bool quiet = false;
};

std::string ReplicaOnMachine(const ReplicaEntry& entry) {
  return absl::StrCat(ReplicaLabel(entry.replica()), " on ", entry.machine());
}

absl::StatusOr<ExitCode> Execute(Session& session, const ExecCommand& command) {
  std::string target = command.target;
  if (!command.container.empty()) {
    if (absl::StrContains(target, '/'))
      return absl::InvalidArgumentError("--container: " + target + " names a container already");
    target += "/" + command.container;
  }
  v1::StreamStart start;
  v1::StreamStart::Exec& exec = *start.mutable_exec();
  exec.mutable_command()->Add(command.command.begin(), command.command.end());
  exec.set_user(command.user);
  exec.set_working_dir(command.working_dir);
  exec.set_detach(command.detach);
  Words warnings;
  SetVariables(command.environment, session.console().environment, *exec.mutable_environment(),
               warnings);
  for (const std::string& warning : warnings) session.Warn(warning);
  if (exec.environment().contains("")) return absl::InvalidArgumentError("--env: a name is empty");
  if (command.detach && command.command.empty())
    return absl::InvalidArgumentError("--detach needs a command");

  UC_ASSIGN_OR_RETURN(const Nearby nearby, Nearby::Find(session, {target}));
  UC_ASSIGN_OR_RETURN(const v1::ReplicaSelector selector, nearby.Select(target));
  UC_ASSIGN_OR_RETURN(const ReplicaEntry entry,
                      ChooseReplica(nearby.list, selector, /*must_run=*/true));
  start.set_replica(entry.replica().name());
  return RunAttached(session, *nearby.client, start, !command.no_terminal && !command.detach);
}

// [[ADDRESS:]LOCAL:]REMOTE
absl::Status ParseProxyPorts(const std::string& text, ProxyOptions& options) {
  absl::string_view rest = text;
  bool more = true;
  const auto take_port = [&]() -> std::optional<uint16_t> {
    const size_t colon = rest.rfind(':');
    more = colon != absl::string_view::npos;
    const absl::string_view digits = rest.substr(more ? colon + 1 : 0);
    rest = rest.substr(0, more ? colon : 0);
    uint32_t port = 0;
    if (!std::ranges::all_of(digits, absl::ascii_isdigit) || !absl::SimpleAtoi(digits, &port) ||
        port > UINT16_MAX) {
      return std::nullopt;
    }
    return port;
  };
  options.port = take_port().value_or(0);
  const bool has_local = more;
  if (has_local) options.local_port = take_port();
  if (options.port == 0 || (has_local && !options.local_port)) {
    return absl::InvalidArgumentError(
        QuoteInput(text) + " is not [[ADDRESS:]LOCAL:]REMOTE, with ports from 1 to 65535");
  }
  if (absl::ConsumePrefix(&rest, "[")) absl::ConsumeSuffix(&rest, "]");
  if (more && rest != "localhost") options.local_address = std::string(rest);
  return absl::OkStatus();
}

absl::StatusOr<ExitCode> Execute(Session& session, const ProxyCommand& command) {
  UC_ASSIGN_OR_RETURN(const Nearby nearby, Nearby::Find(session, {command.target}));
  ProxyOptions options = command.options;
  UC_ASSIGN_OR_RETURN(options.selector, nearby.Select(command.target));
  const std::string host = options.local_address;
  options.on_listening = [&](uint16_t port) {
    const std::string address =
        absl::StrCat(absl::StrContains(host, ':') ? "[" + host + "]" : host, ":", port);
    if (!host.starts_with("127.") && host != "::1")
      session.Warn("whoever can reach " + address + " can reach the service");
    const Json json = {{"address", host},
                       {"port", port},
                       {"project", options.selector.project()},
                       {"service", options.selector.service()},
                       {"remote_port", options.port}};
    session.console().out << (session.flags().json
                                  ? JsonText(json)
                                  : absl::StrCat("Forwarding ", address, " to port ", options.port,
                                                 " of ", Printable(command.target), ".\n"))
                          << std::flush;
  };
  options.on_replica = [&](const ReplicaEntry& entry) {
    session.console().err << Printable(absl::StrCat("Connections go to ", ReplicaOnMachine(entry),
                                                    ", of revision ", entry.replica().revision(),
                                                    "."))
                          << "\n";
  };
  options.on_failure = [&](const absl::Status& failure) {
    session.Warn(absl::StrCat("a connection failed: ", failure.message()));
  };
  const absl::Status ended = RunProxy(*nearby.client, options, session.cancellation());
  if (!absl::IsCancelled(ended)) return ended;
  return kDone;
}

// As in `docker cp`, a path that begins with / or . is local whatever it holds.
absl::Status ParseCopyPlace(const std::string& text, CopyPlace& place) {
  const size_t colon = text.find(':');
  const bool local = colon == std::string::npos || colon == 0 || text[0] == '/' || text[0] == '.';
  place = local ? CopyPlace{.path = text}
                : CopyPlace{.target = text.substr(0, colon), .path = text.substr(colon + 1)};
  return place.path.empty() ? absl::InvalidArgumentError("the path is empty") : absl::OkStatus();
}

absl::Status CopyWith(Session& session, Copier copier, const CopyCommand& command,
                      const std::string& replica) {
  const Console& console = session.console();
  const Cancellation& cancellation = session.cancellation();
  const CopyOptions options = {.follow_link = command.follow_link,
                               .keep_owners = command.archive,
                               .on_warning = [&](const std::string& text) { session.Warn(text); }};
  // Not made normal: an end of "/" or "/." has a meaning.
  const auto local = [&](const std::string& path) -> std::string {
    return console.working_folder == "."
               ? path
               : (std::filesystem::path(console.working_folder) / path).string();
  };
  const std::string& from = command.from.path;
  const std::string& to = command.to.path;
  if (command.to.target.empty()) {
    return to == "-"
               ? copier.ReadTar(replica, from, WriteThrough(console.out), options, cancellation)
               : copier.FromContainer(replica, from, local(to), options, cancellation);
  }
  const auto input = [&](const Cancellation& over) { return ReadSomeInput(console, over); };
  return from == "-" ? copier.WriteTar(input, replica, to, cancellation)
                     : copier.ToContainer(local(from), replica, to, options, cancellation);
}

absl::StatusOr<ExitCode> Execute(Session& session, const CopyCommand& command) {
  const Console& console = session.console();
  const bool inward = command.from.target.empty();
  if (inward == command.to.target.empty()) {
    return absl::InvalidArgumentError(
        "one side must be SERVICE:PATH, and the other a local path or -; begin a local path that "
        "has a colon with ./");
  }
  const bool tar = (inward ? command.from : command.to).path == "-";
  if (tar && (inward ? console.in_is_terminal : console.out_is_terminal)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "- stands for a tar, which is not for a terminal; add: ", inward ? "<" : ">", " FILE.tar"));
  }
  const std::string& target = (inward ? command.to : command.from).target;
  UC_ASSIGN_OR_RETURN(const Nearby nearby, Nearby::Find(session, {target}));
  UC_ASSIGN_OR_RETURN(const v1::ReplicaSelector selector, nearby.Select(target));
  UC_ASSIGN_OR_RETURN(const ReplicaEntry entry,
                      ChooseReplica(nearby.list, selector, /*must_run=*/false));
  UC_RETURN_IF_ERROR(CopyWith(session, Copier(*nearby.client), command, entry.replica().name()));
  if (!command.quiet && !tar)
    console.err << "Copied " << (inward ? "to " : "from ") << Printable(ReplicaOnMachine(entry))
                << ".\n";
  return kDone;
}

}  // namespace

void DeclareExec(Syntax parent) {
  auto [app, exec] = parent.Command<ExecCommand>("exec", "Run a command, or a shell, in a replica");
  app.Examples({"uc exec web", "uc exec -u postgres db psql", "uc exec -T web/2 env"});
  app.FirstAndRest("SERVICE", exec.target, exec.command);
  app.Flag("-T,--no-tty", exec.no_terminal, "Give it no terminal");
  app.Flag("-d,--detach", exec.detach, "Return once it has started, and leave it running");
  app.Name("--container", "CONTAINER", exec.container,
           "A slot, a container's name, or the start of its id");
  app.Name("-u,--user", "USER[:GROUP]", exec.user, "Run it as this user");
  app.List("-e,--env", "VAR[=VALUE]", exec.environment, "VAR alone takes its value from here");
  app.Name("-w,--workdir", "PATH", exec.working_dir, "Run it in this folder");
  app.Flag("-i,--interactive", exec.interactive, "Changes nothing: it always gets the input");
  app.Flag("-t,--tty", exec.terminal, "Changes nothing: at a terminal it gets one");
}

void DeclareProxyAndCopy(Syntax root) {
  auto [proxy, forward] = root.Command<ProxyCommand>("proxy", "Forward a local port to a service");
  proxy.Examples({"uc proxy db 5432", "uc proxy web/2 8000:8080"});
  proxy.Name("SERVICE", "", forward.target, "NAME[.PROJECT][/CONTAINER]").Required();
  ProxyOptions& options = forward.options;
  proxy
      .Value("PORTS", "",
             "[[ADDRESS:]LOCAL:]REMOTE; by default on 127.0.0.1, at the same port if free",
             [&options](const std::string& text) { return ParseProxyPorts(text, options); })
      .Required();
  proxy.Format();

  auto [cp, copy] = root.Command<CopyCommand>("cp", "Copy files to or from a replica");
  cp.Examples({"uc cp web:/etc/nginx/nginx.conf .", "uc cp ./site/. web/2:/srv"});
  for (const auto& [name, place] :
       {std::pair("SOURCE", &copy.from), std::pair("TARGET", &copy.to)}) {
    cp.Value(name, "", "SERVICE[/CONTAINER]:PATH, a local path, or - for a tar",
             [place = place](const std::string& text) { return ParseCopyPlace(text, *place); })
        .Required();
  }
  cp.Flag("-L,--follow-link", copy.follow_link, "If the source is a link, copy what it leads to");
  cp.Flag("-a,--archive", copy.archive, "Keep the files' owners");
  cp.Flag("-q,--quiet", copy.quiet, "Do not say which replica it was");
}

}  // namespace uc::cli
