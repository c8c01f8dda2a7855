#include "tools/uc/project_files.h"

#include <algorithm>
#include <array>
#include <istream>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace uc::cli {
namespace {

absl::StatusOr<std::string> ReadInput(Session& session) {
  constexpr size_t kMaxBytes = 16 << 20;
  std::istream& in = session.console().in;
  std::string text;
  std::array<char, 65536> buffer = {};
  while (in.read(buffer.data(), buffer.size()).gcount() > 0) {
    text.append(buffer.data(), in.gcount());
    if (text.size() > kMaxBytes) {
      return absl::ResourceExhaustedError("standard input: larger than the limit of 16 MiB");
    }
  }
  if (session.cancellation().cancelled()) return absl::CancelledError("interrupted");
  return text;
}

}  // namespace

absl::StatusOr<ComposeOptions> WithSurroundings(Session& session, ComposeOptions options) {
  options.working_folder = session.console().working_folder;
  options.environment = session.console().environment;
  if (std::ranges::count(options.files, "-") > 0) {
    UC_ASSIGN_OR_RETURN(options.standard_input, ReadInput(session));
  }
  return options;
}

absl::StatusOr<ComposeProject> LoadProject(Session& session, const DeployCommand& command,
                                           bool outline_only) {
  UC_ASSIGN_OR_RETURN(const ComposeOptions options,
                      WithSurroundings(session, {.files = command.files,
                                                 .project_name = command.project,
                                                 .env_files = command.env_files,
                                                 .profiles = command.profiles,
                                                 .services = command.services,
                                                 .outline_only = outline_only}));
  return LoadCompose(options);
}

}  // namespace uc::cli
