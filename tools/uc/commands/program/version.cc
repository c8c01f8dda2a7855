// `uc version` prints this program's version.
#include "base/version.h"

#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunVersion(Session& session) {
  session.Print({{"version", std::string(Version())}}, "uc " + std::string(Version()) + "\n");
  return kDone;
}

}  // namespace

void DeclareVersion(Syntax parent) {
  parent.Command("version", "Print this program's version", RunVersion)
      .Examples({"uc version -o json"})
      .Format();
}

}  // namespace uc::cli
