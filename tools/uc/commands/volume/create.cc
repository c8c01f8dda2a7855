// `uc volume create` makes an empty volume on one machine or on several.
#include "resolver/validate.h"
#include "tools/uc/commands/volume/volumes.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct VolumeCreateFlags {
  v1::CreateVolumeRequest request;
  Words machines;
  Words options;
  Words labels;
};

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

absl::StatusOr<ExitCode> RunVolumeCreate(Session& session, const VolumeCreateFlags& flags) {
  v1::CreateVolumeRequest request = flags.request;
  UC_RETURN_IF_ERROR(ValidateVolumeName(request.name().volume()));
  UC_RETURN_IF_ERROR(ParsePairs("--opt", flags.options, *request.mutable_options()));
  UC_RETURN_IF_ERROR(ParsePairs("--label", flags.labels, *request.mutable_labels()));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  // A wrong machine name is caught before any volume is made.
  if (flags.machines.size() > 1)
    UC_RETURN_IF_ERROR(FindVolumes(session, flags.machines, {}).status());
  bool changed = false;
  for (const std::string& machine : flags.machines.empty() ? Words{""} : flags.machines) {
    request.mutable_name()->set_machine(machine);
    const absl::StatusOr<v1::VolumeInfo> info =
        Volumes(*client).Create(request, session.cancellation());
    if (!info.ok() && !changed) return info.status();
    if (!info.ok()) return session.PartlyDone(info.status().message());
    changed = true;
    session.out() << "The volume " << VolumeLabel(*info) << " is ready.\n";
  }
  return kDone;
}

}  // namespace

void DeclareVolumeCreate(Syntax parent) {
  auto [command, flags] = parent.Command("create", "Make an empty volume", RunVolumeCreate);
  command.Examples({"uc volume create pgdata -m m1"});
  command.Name("VOLUME", "", *flags.request.mutable_name()->mutable_volume(), "Its name")
      .Required();
  command.List("-m,--machine", "MACHINE", flags.machines, "Where to make it").Commas();
  command.Name("-d,--driver", "DRIVER", *flags.request.mutable_driver(), "Docker's volume driver");
  command.List("-o,--opt", "KEY=VALUE", flags.options, "An option for the driver");
  command.List("-l,--label", "KEY=VALUE", flags.labels, "A label");
}

}  // namespace uc::cli
