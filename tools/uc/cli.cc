#include "tools/uc/cli.h"

#include <variant>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "tools/uc/framework/arguments.h"
#include "tools/uc/framework/exit_code.h"
#include "tools/uc/framework/session.h"

namespace uc::cli {
namespace {

std::string MessageOf(const absl::Status& status) {
  return status.message().empty() ? absl::StatusCodeToString(status.code())
                                  : std::string(status.message());
}

}  // namespace

int Main(const std::vector<std::string>& arguments, const Console& console,
         const Cancellation& cancellation) {
  const std::variant<Invocation, ExitCode> parsed = ParseArguments(arguments, console);
  if (const auto* code = std::get_if<ExitCode>(&parsed)) return *code;
  const auto& invocation = std::get<Invocation>(parsed);

  Session session(console, invocation.flags, cancellation);
  const absl::StatusOr<ExitCode> code = invocation.action(session);
  console.out.flush();
  if (!code.ok()) {
    session.PrintError(MessageOf(code.status()));
    return RolloutMayGoOn(code.status()) ? kUnfinished : kFailed;
  }
  if (console.out) return *code;
  console.err << "Error: could not write all of the output\n";
  // After a confirmed change, the exit code must still say how the change went.
  return session.approved() ? *code : kFailed;
}

}  // namespace uc::cli
