#include "tools/uc/builds.h"

#include <algorithm>
#include <ostream>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "resolver/quote.h"

namespace uc::cli {
namespace {

// One line on stderr that is redrawn, and gone afterwards.
class ProgressBar {
 public:
  explicit ProgressBar(const Console& console) : console_(console) {}
  ~ProgressBar() { Clear(); }

  void Draw(const PushProgress& progress) {
    constexpr size_t kCells = 24;
    const bool full = progress.sent_bytes == progress.total_bytes;
    if (!full && absl::Now() - drawn_at_ < absl::Milliseconds(80)) return;
    drawn_at_ = absl::Now();
    const size_t filled = kCells * progress.sent_bytes / progress.total_bytes;
    const std::string line =
        absl::StrCat("[", std::string(filled, '#'), std::string(kCells - filled, '-'), "] ",
                     FormatBytes(progress.sent_bytes), " of ", FormatBytes(progress.total_bytes),
                     full ? ", loading" : "");
    console_.err << "\r" << Truncate(line, std::max<size_t>(console_.screen_size().columns, 1) - 1)
                 << "\x1b[K" << std::flush;
  }

  void Clear() {
    if (drawn_at_ != absl::InfinitePast()) console_.err << "\r\x1b[K" << std::flush;
    drawn_at_ = absl::InfinitePast();
  }

 private:
  const Console& console_;
  absl::Time drawn_at_ = absl::InfinitePast();
};

// The pinned image of each of the project's services.
absl::StatusOr<std::map<std::string, std::string>> PinsOf(Session& session,
                                                          const std::string& project) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, client->ListServices(project, session.cancellation()));
  std::map<std::string, std::string> pins;
  for (const auto& entry : list.services()) {
    if (entry.revision() != 0) pins[entry.service()] = entry.image();
  }
  return pins;
}

}  // namespace

LocalDocker DockerOf(const Session& session) {
  LocalDocker::Options options = {.output_fd = session.console().err_fd};
  const Environment& environment = session.console().environment;
  if (environment.contains("TMPDIR") && !environment.at("TMPDIR").empty()) {
    options.spool_folder = environment.at("TMPDIR");
  }
  return {options, session.cancellation()};
}

absl::StatusOr<BuildOptions> OptionsOf(Session& session, const BuildFlags& flags) {
  BuildOptions options = {
      .no_cache = flags.no_cache,
      .pull = flags.pull,
      .on_build =
          [&session](const std::string& service, const std::string& name) {
            session.Progress(absl::StrCat("Building ", service, " as ", name));
          },
      .on_warning = [&session](const std::string& message) { session.Warn(message); }};
  const Environment& environment = session.console().environment;
  for (const std::string& argument : flags.args) {
    const std::string name = argument.substr(0, argument.find('='));
    if (name.empty()) return absl::InvalidArgumentError("--build-arg: the name is empty");
    if (name != argument) {
      options.args[name] = argument.substr(name.size() + 1);
    } else if (environment.contains(name)) {
      options.args[name] = environment.at(name);
    } else {
      session.Warn(absl::StrCat("--build-arg: ", QuoteInput(name), " is not set, and is left out"));
    }
  }
  return options;
}

absl::Status LookUpMachines(Session& session, const std::vector<std::string>& machines,
                            BuildOptions& options) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, client->ListMachines(session.cancellation()));
  std::map<std::string, std::string> all;
  for (const auto& entry : list.machines()) {
    const v1::Machine& machine = entry.machine();
    if (!machine.platform().empty()) all[machine.name()] = all[machine.id()] = machine.platform();
  }
  if (machines.empty()) options.machine_platforms = all;
  for (const std::string& name : machines) {
    if (!all.contains(name)) return absl::NotFoundError("there is no machine " + QuoteInput(name));
    options.machine_platforms[name] = all.at(name);
  }
  return absl::OkStatus();
}

absl::StatusOr<PushProgress> Push(Session& session, const OwnImage& image, bool tag) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const LocalDocker docker = DockerOf(session);
  ProgressBar bar(session.console());
  const auto show = [&](const PushProgress& progress) {
    if (progress.sent_bytes == 0) {
      bar.Clear();
      session.Progress(absl::StrCat("Pushing ", image.name, ": ", progress.layers, " of ",
                                    Count(image.layers.size(), "layer"), ", ",
                                    FormatBytes(progress.total_bytes)));
    }
    if (session.CanRedraw()) bar.Draw(progress);
  };
  return Annotate(client->PushImage({.digest = image.digest,
                                     .layers = image.layers,
                                     .open = [&] { return docker.Save(image); },
                                     .name = tag ? image.name : "",
                                     .on_progress = show},
                                    session.cancellation()),
                  "pushing " + image.name);
}

absl::StatusOr<ServiceImages> BuildForDeploy(Session& session, const DeployCommand& command,
                                             ComposeProject& project) {
  if (project.builds.empty()) return ServiceImages();
  UC_ASSIGN_OR_RETURN(BuildOptions options, OptionsOf(session, command.build));
  if (command.no_build) options.mode = BuildOptions::Mode::kFind;
  UC_RETURN_IF_ERROR(LookUpMachines(session, {}, options));
  UC_ASSIGN_OR_RETURN(const auto pins, PinsOf(session, project.deployment.project()));
  for (const std::string& service : project.deployment.if_missing()) {
    if (pins.contains(service)) options.skip.insert(service);
  }
  UC_ASSIGN_OR_RETURN(ServiceImages images, BuildImages(DockerOf(session), project, options));
  for (const std::string& warning : UseImages(images, pins, project)) session.Warn(warning);
  return images;
}

absl::Status PushForPlan(Session& session, const v1::Plan& plan, const ServiceImages& images) {
  std::set<std::string> pushed;
  for (const auto& [service, built] : images) {
    if (!built.image) continue;
    const std::string& digest = built.image->digest;
    const auto needs = [&](const v1::Step& step) {
      return absl::EndsWith(step.image(), digest) || absl::EndsWith(step.replica().image(), digest);
    };
    if (std::any_of(plan.steps().begin(), plan.steps().end(), needs) &&
        pushed.insert(digest).second) {
      UC_RETURN_IF_ERROR(Push(session, *built.image, /*tag=*/true).status());
    }
  }
  return absl::OkStatus();
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1000) return absl::StrCat(bytes, " B");
  auto amount = static_cast<double>(bytes) / 1000;
  const char* unit = "kMGT";
  for (; amount >= 1000 && unit[1] != '\0'; ++unit) amount /= 1000;
  return absl::StrFormat("%.1f %cB", amount, *unit);
}

}  // namespace uc::cli
