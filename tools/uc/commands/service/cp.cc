// `uc cp` copies files between this computer and a replica.
#include <filesystem>

#include "client/copy.h"
#include "tools/uc/commands/service/replica_finder.h"
#include "tools/uc/framework/attach.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

// One side of a copy.
struct CopyPlace {
  // The target is empty for a local path.
  std::string target;
  std::string path;
};

struct ServiceCpFlags {
  CopyPlace from;
  CopyPlace to;
  bool follow_link = false;
  bool archive = false;
  bool quiet = false;
};

// As in `docker cp`, a path that begins with / or . is local even if it has a colon.
absl::Status ParseCopyPlace(const std::string& text, CopyPlace& place) {
  const size_t colon = text.find(':');
  const bool local = colon == std::string::npos || colon == 0 || text[0] == '/' || text[0] == '.';
  place = local ? CopyPlace{.path = text}
                : CopyPlace{.target = text.substr(0, colon), .path = text.substr(colon + 1)};
  return place.path.empty() ? absl::InvalidArgumentError("the path is empty") : absl::OkStatus();
}

absl::Status CopyWith(Session& session, const ServiceCpFlags& flags, const std::string& replica) {
  const Console& console = session.console();
  const Cancellation& cancellation = session.cancellation();
  Copier copier(session.client());
  const CopyOptions options = {.follow_link = flags.follow_link,
                               .keep_owners = flags.archive,
                               .on_warning = [&](const std::string& text) { session.Warn(text); }};
  // The path is not normalized, because a trailing "/" or "/." has a meaning.
  const auto local = [&](const std::string& path) -> std::string {
    return console.working_folder == "."
               ? path
               : (std::filesystem::path(console.working_folder) / path).string();
  };
  const std::string& from = flags.from.path;
  const std::string& to = flags.to.path;
  if (flags.to.target.empty()) {
    return to == "-"
               ? copier.ReadTar(replica, from, WriteThrough(console.out), options, cancellation)
               : copier.FromContainer(replica, from, local(to), options, cancellation);
  }
  const auto input = [&](const Cancellation& over) { return ReadSomeInput(console, over); };
  return from == "-" ? copier.WriteTar(input, replica, to, cancellation)
                     : copier.ToContainer(local(from), replica, to, options, cancellation);
}

absl::StatusOr<ExitCode> RunServiceCp(Session& session, const ServiceCpFlags& flags) {
  const Console& console = session.console();
  const bool inward = flags.from.target.empty();
  if (inward == flags.to.target.empty()) {
    return absl::InvalidArgumentError(
        "one side must be SERVICE:PATH, and the other a local path or -; begin a local path that "
        "has a colon with ./");
  }
  const bool tar = (inward ? flags.from : flags.to).path == "-";
  if (tar && (inward ? console.in_is_terminal : console.out_is_terminal)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "- stands for a tar, which is not for a terminal; add: ", inward ? "<" : ">", " FILE.tar"));
  }
  const std::string& target = (inward ? flags.to : flags.from).target;
  UC_ASSIGN_OR_RETURN(const ReplicaFinder finder, ReplicaFinder::Connect(session, {target}));
  UC_ASSIGN_OR_RETURN(const ReplicaEntry entry, finder.Choose(target, /*must_run=*/false));
  UC_RETURN_IF_ERROR(CopyWith(session, flags, entry.replica().name()));
  if (!flags.quiet && !tar)
    console.err << "Copied " << (inward ? "to " : "from ") << Printable(ReplicaOnMachine(entry))
                << ".\n";
  return kDone;
}

}  // namespace

void DeclareServiceCp(Syntax parent) {
  auto [command, flags] = parent.Command("cp", "Copy files to or from a replica", RunServiceCp);
  command.Examples({"uc cp web:/etc/nginx/nginx.conf .", "uc cp ./site/. web/2:/srv"});
  for (const auto& [name, place] :
       {std::pair("SOURCE", &flags.from), std::pair("TARGET", &flags.to)}) {
    command
        .Value(name, "", "SERVICE[/CONTAINER]:PATH, a local path, or - for a tar",
               [place = place](const std::string& text) { return ParseCopyPlace(text, *place); })
        .Required();
  }
  command.Flag("-L,--follow-link", flags.follow_link,
               "If the source is a link, copy what it leads to");
  command.Flag("-a,--archive", flags.archive, "Keep the files' owners");
  command.Flag("-q,--quiet", flags.quiet, "Do not say which replica it was");
}

}  // namespace uc::cli
