// volume create, ls, inspect, rm, export, import and move.
#include <istream>
#include <map>
#include <ostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "client/volumes.h"
#include "resolver/quote.h"
#include "resolver/validate.h"
#include "tools/uc/commands.h"
#include "tools/uc/storage_json.h"

namespace uc::cli {
namespace {

using Infos = std::vector<v1::VolumeInfo>;

constexpr size_t kPieceBytes = 256 << 10;

struct CreateVolumeCommand {
  std::string volume;
  Words machines;
  std::string driver;
  Words options;
  Words labels;
};

struct ListVolumesCommand {
  Words machines;
  bool quiet = false;
};

struct InspectVolumesCommand {
  Words volumes;
  Words machines;
};

struct RemoveVolumesCommand {
  Words volumes;
  Words machines;
  bool force = false;
};

struct ExportVolumeCommand {
  v1::VolumeName name;
};

struct ImportVolumeCommand {
  v1::VolumeName name;
};

struct MoveVolumeCommand {
  v1::MoveVolumeRequest request;
  bool leave_stopped = false;
};

absl::StatusOr<Volumes> Connect(Session& session) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  return Volumes(*client);
}

// With `names`, only those. One that is nowhere is an error, unless it is `optional`. With
// `remembered`, also host paths and deleted volumes that the cluster has yet to forget.
absl::StatusOr<Infos> Find(Session& session, const Words& machines, const Words& names,
                           bool optional = false, bool remembered = false) {
  for (const std::string& name : names) {
    if (!remembered || !name.starts_with('/')) UC_RETURN_IF_ERROR(ValidateVolumeName(name));
  }
  UC_ASSIGN_OR_RETURN(Volumes volumes, Connect(session));
  v1::FindVolumesRequest request;
  request.set_with_paths(remembered);
  request.mutable_machines()->Add(machines.begin(), machines.end());
  UC_ASSIGN_OR_RETURN(const auto response, volumes.Find(request, session.cancellation()));
  for (const std::string& warning : response.warnings()) session.Warn(warning);
  Infos found;
  std::set<std::string> missing(names.begin(), names.end());
  for (const v1::VolumeInfo& info : response.volumes()) {
    if (names.empty() || std::ranges::count(names, info.volume().name()) > 0) found.push_back(info);
    missing.erase(info.volume().name());
  }
  if (missing.empty() || optional) return found;
  return absl::NotFoundError(
      absl::StrCat("there is no volume ", *missing.begin(), " on ",
                   machines.empty() ? "any machine" : absl::StrJoin(machines, " or ")));
}

std::string Label(const v1::VolumeInfo& info) {
  return Printable(absl::StrCat(info.volume().name(), " on ", info.machine()));
}

absl::Status ParsePairs(const char* flag, const Words& words,
                        google::protobuf::Map<std::string, std::string>& pairs) {
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    const std::string key = word.substr(0, equals);
    if (key.empty()) return absl::InvalidArgumentError(absl::StrCat(flag, " takes KEY=VALUE"));
    if (!pairs.insert({key, equals == std::string::npos ? "" : word.substr(equals + 1)}).second) {
      return absl::InvalidArgumentError(absl::StrCat(flag, " has ", QuoteInput(key), " twice"));
    }
  }
  return absl::OkStatus();
}

// Exit code 1 promises that nothing has changed.
absl::StatusOr<ExitCode> StopShort(Session& session, const absl::Status& error, bool changed) {
  if (!changed) return error;
  session.PrintError(error.message());
  return kUnfinished;
}

absl::StatusOr<ExitCode> Execute(Session& session, const CreateVolumeCommand& command) {
  UC_RETURN_IF_ERROR(ValidateVolumeName(command.volume));
  v1::CreateVolumeRequest request;
  request.mutable_name()->set_volume(command.volume);
  request.set_driver(command.driver);
  UC_RETURN_IF_ERROR(ParsePairs("--opt", command.options, *request.mutable_options()));
  UC_RETURN_IF_ERROR(ParsePairs("--label", command.labels, *request.mutable_labels()));
  UC_ASSIGN_OR_RETURN(Volumes volumes, Connect(session));
  // A name that is no machine's is found before anything is made.
  if (command.machines.size() > 1) UC_RETURN_IF_ERROR(Find(session, command.machines, {}).status());
  bool changed = false;
  for (const std::string& machine : command.machines.empty() ? Words{""} : command.machines) {
    request.mutable_name()->set_machine(machine);
    const absl::StatusOr<v1::VolumeInfo> info = volumes.Create(request, session.cancellation());
    if (!info.ok()) return StopShort(session, info.status(), changed);
    changed = true;
    session.console().out << "The volume " << Label(*info) << " is ready.\n";
  }
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ListVolumesCommand& command) {
  UC_ASSIGN_OR_RETURN(const Infos found, Find(session, command.machines, {}));
  std::vector<Words> rows = {{"NAME", "MACHINE", "DRIVER", "USED BY"}};
  std::set<std::string> names;
  for (const v1::VolumeInfo& info : found) {
    const std::string note = !info.absence().empty()    ? " (away)"
                             : info.moving_to().empty() ? ""
                                                        : " (moving to " + info.moving_to() + ")";
    rows.push_back({info.volume().name(), info.machine() + note, info.volume().driver(),
                    absl::StrJoin(info.volume().used_by(), ", ")});
    names.insert(Printable(info.volume().name()) + "\n");
  }
  session.console().out << (session.flags().json ? VolumesJson(found)
                            : command.quiet      ? absl::StrJoin(names, "")
                                                 : FormatTable(rows, session.OutStyle()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const InspectVolumesCommand& command) {
  UC_ASSIGN_OR_RETURN(const Infos found, Find(session, command.machines, command.volumes));
  session.console().out << VolumesJson(found);
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const RemoveVolumesCommand& command) {
  const absl::StatusOr<Infos> listed =
      Find(session, command.machines, command.volumes, command.force, /*remembered=*/true);
  if (absl::IsNotFound(listed.status()))
    return absl::NotFoundError(absl::StrCat(listed.status().message(), "; --force passes over it"));
  UC_ASSIGN_OR_RETURN(const Infos found, listed);
  if (found.empty()) return kDone;
  std::string question;
  for (const v1::VolumeInfo& info : found) {
    if (!info.volume().used_by().empty()) {
      return absl::FailedPreconditionError(
          absl::StrCat("the volume ", Label(info), " is in use by ",
                       absl::StrJoin(info.volume().used_by(), ", ")));
    }
    if (!info.absence().empty() && command.machines.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the volume ", Label(info),
          " cannot be reached. If that machine is lost for good, name it: uc volume rm ",
          info.volume().name(), " -m ", info.machine()));
    }
    const bool deletes = info.absence().empty() && !info.volume().name().starts_with('/');
    absl::StrAppend(
        &question, deletes ? "Delete " : "Forget ", Label(info),
        deletes ? ", with its data\n" : ", so that its services can start on an empty one\n");
  }
  if (session.WouldAsk()) session.console().err << question;
  UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));
  UC_ASSIGN_OR_RETURN(Volumes volumes, Connect(session));
  for (const v1::VolumeInfo& info : found) {
    v1::RemoveVolumeRequest request;
    request.mutable_name()->set_volume(info.volume().name());
    request.mutable_name()->set_machine(info.machine_id());
    request.set_forget(!info.absence().empty());
    const auto response = volumes.Remove(request, session.cancellation());
    if (!response.ok()) return StopShort(session, response.status(), &info != &found.front());
    session.console().out << (response->forgotten() ? "Forgot " : "Removed ") << Label(info)
                          << ".\n";
  }
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ExportVolumeCommand& command) {
  const v1::VolumeName& name = command.name;
  if (session.console().out_is_terminal)
    return absl::InvalidArgumentError("a tar is not for a terminal; add: > FILE.tar");
  UC_ASSIGN_OR_RETURN(
      const Infos found,
      Find(session, name.machine().empty() ? Words() : Words{name.machine()}, {name.volume()}));
  if (found.size() == 1 && !found[0].volume().used_by().empty()) {
    session.Warn(absl::StrCat("it is in use by ", absl::StrJoin(found[0].volume().used_by(), ", "),
                              "; files that change during the export may not fit together"));
  }
  std::ostream& out = session.console().out;
  const auto write = [&](absl::string_view piece) {
    return out.write(piece.data(), std::ssize(piece)).flush()
               ? absl::OkStatus()
               : absl::DataLossError("the tar could not be written");
  };
  UC_ASSIGN_OR_RETURN(Volumes volumes, Connect(session));
  UC_RETURN_IF_ERROR(volumes.Export(name, write, session.cancellation()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ImportVolumeCommand& command) {
  UC_RETURN_IF_ERROR(ValidateVolumeName(command.name.volume()));
  if (session.console().in_is_terminal)
    return absl::InvalidArgumentError("the tar is read from standard input; add: < FILE.tar");
  const auto read = [&] { return session.ReadInput(kPieceBytes); };
  UC_ASSIGN_OR_RETURN(Volumes volumes, Connect(session));
  UC_ASSIGN_OR_RETURN(const v1::VolumeInfo info,
                      volumes.Import(command.name, read, session.cancellation()));
  session.console().out << "Imported " << Label(info) << ".\n";
  return kDone;
}

std::string FormatMove(const v1::MovePlan& plan) {
  const std::string services = absl::StrJoin(plan.services(), ", ");
  if (plan.volumes().empty()) {
    return absl::StrCat("The volume is on ", plan.to(), " already.\n",
                        services.empty() ? "" : "Run " + services + " there.\n");
  }
  return absl::StrCat("Move ", absl::StrJoin(plan.volumes(), ", "), " from ", plan.from(), " to ",
                      plan.to(), ".\n",
                      services.empty() ? "" : "Down while the data is copied: " + services + ".\n");
}

void ShowResult(Session& session, const v1::MovePlan& plan, const v1::MoveResult& result) {
  std::string text;
  for (const auto& [volume, kept] : std::map(result.kept().begin(), result.kept().end())) {
    absl::StrAppend(&text, "Moved ", volume, " to ", plan.to(), ". ", plan.from(),
                    " keeps the old data until you run: uc volume rm ", kept, "\n");
  }
  session.console().out << (session.flags().json ? MoveJson(plan, result) : PrintableLines(text));
  for (const std::string& problem : result.problems())
    session.Warn("services are still down in " + problem);
}

absl::StatusOr<ExitCode> Execute(Session& session, const MoveVolumeCommand& command) {
  v1::MoveVolumeRequest request = command.request;
  request.set_leave_stopped(command.leave_stopped);
  UC_RETURN_IF_ERROR(ValidateVolumeName(request.volume()));
  UC_ASSIGN_OR_RETURN(Volumes volumes, Connect(session));
  v1::MovePlan plan;
  const auto follow = [&](const v1::MoveEvent& event) {
    if (event.has_plan()) plan = event.plan();
    if (event.has_progress()) session.Progress(event.progress());
  };
  request.set_dry_run(true);
  UC_RETURN_IF_ERROR(volumes.Move(request, follow, session.cancellation()).status());
  const bool json = session.flags().json;
  (json ? session.console().err : session.console().out)
      << PrintableLines(FormatMove(plan)) << std::flush;
  for (const std::string& warning : plan.warnings()) session.Warn(warning);
  if (session.flags().dry_run) {
    if (json) session.console().out << MoveJson(plan, std::nullopt);
    return kDone;
  }
  UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));

  request.set_dry_run(false);
  plan.Clear();
  const absl::StatusOr<v1::MoveResult> result =
      volumes.Move(request, follow, session.cancellation());
  // Until it has sent its plan, a move has changed nothing.
  if (!result.ok() && plan.to().empty()) return result.status();
  if (!result.ok()) {
    session.PrintError(absl::StrCat(result.status().message(),
                                    "\nThe move did not finish. To finish it: uc volume move ",
                                    request.volume(), " ", plan.to()));
    return kUnfinished;
  }
  ShowResult(session, plan, *result);
  return result->problems().empty() ? kDone : kUnfinished;
}

void DeclareName(Syntax syntax, v1::VolumeName& name) {
  syntax.Name("VOLUME", "", *name.mutable_volume(), "Its name").Required();
  syntax.Name("-m,--machine", "MACHINE", *name.mutable_machine(), "Its machine");
}

}  // namespace

void DeclareVolumeCommands(Syntax group) {
  auto [create, create_command] =
      group.Command<CreateVolumeCommand>("create", "Make an empty volume");
  create.Examples({"uc volume create pgdata -m m1"});
  create.Name("VOLUME", "", create_command.volume, "Its name").Required();
  create.List("-m,--machine", "MACHINE", create_command.machines, "Where to make it").Commas();
  create.Name("-d,--driver", "DRIVER", create_command.driver, "Docker's volume driver");
  create.List("-o,--opt", "KEY=VALUE", create_command.options, "An option for the driver");
  create.List("-l,--label", "KEY=VALUE", create_command.labels, "A label");

  auto [list, list_command] = group.Command<ListVolumesCommand>("ls", "List the machines' volumes");
  list.Examples({"uc volume ls -m m1"});
  list.MachineFilter(list_command.machines);
  list.Flag("-q,--quiet", list_command.quiet, "Print only their names");
  list.Format();

  auto [inspect, inspect_command] =
      group.Command<InspectVolumesCommand>("inspect", "Describe volumes, in JSON");
  inspect.Examples({"uc volume inspect shop_data"});
  inspect.Many("VOLUME", "", inspect_command.volumes, "Their names").Required();
  inspect.MachineFilter(inspect_command.machines);
  inspect.Format();

  auto [remove, remove_command] =
      group.Command<RemoveVolumesCommand>("rm", "Delete volumes that no container uses");
  remove.Examples({"uc volume rm shop_data"});
  remove.Many("VOLUME", "", remove_command.volumes, "Their names, or host paths to forget")
      .Required();
  remove.MachineFilter(remove_command.machines);
  remove.Flag("-f,--force", remove_command.force, "Pass over those that do not exist");
  remove.Yes();

  auto [pack, export_command] =
      group.Command<ExportVolumeCommand>("export", "Write a volume to standard output, as a tar");
  pack.Examples({"uc volume export shop_data > data.tar"});
  DeclareName(pack, export_command.name);

  auto [unpack, import_command] =
      group.Command<ImportVolumeCommand>("import", "Make a volume from a tar on standard input");
  unpack.Examples({"uc volume import shop_data -m m2 < data.tar"});
  DeclareName(unpack, import_command.name);

  auto [move, move_command] =
      group.Command<MoveVolumeCommand>("move", "Take a volume and its services to another machine");
  move.Examples({"uc volume move shop_data m2"});
  move.Name("VOLUME", "", *move_command.request.mutable_volume(), "Its name").Required();
  move.Name("MACHINE", "", *move_command.request.mutable_machine(), "Where it is to go").Required();
  move.Flag("--leave-stopped", move_command.leave_stopped,
            "Move even if a service may not run there; it stays stopped until its next deploy");
  move.PlanFlags();
}

}  // namespace uc::cli
