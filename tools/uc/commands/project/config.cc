// `uc config` prints a Compose project as uc reads it.
#include "client/logins.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

struct ConfigFlags {
  ComposeOptions compose;
  std::string format;
  bool pin = false;
  bool quiet = false;
};

absl::Status Pin(Session& session, ComposeProject& outline) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect(outline.context));
  UC_ASSIGN_OR_RETURN(
      outline.deployment,
      client->Pin(outline.deployment, DockerConfigPath(session.console().environment),
                  session.cancellation()));
  return absl::OkStatus();
}

absl::StatusOr<ExitCode> RunConfig(Session& session, const ConfigFlags& flags) {
  UC_ASSIGN_OR_RETURN(const ComposeOptions options, WithConsoleInput(session, flags.compose));
  RenderOptions render = {.json = flags.format == "json"};
  if (flags.pin) render.pin = [&](ComposeProject& outline) { return Pin(session, outline); };
  UC_ASSIGN_OR_RETURN(const RenderedCompose rendered, RenderCompose(options, render));
  for (const std::string& warning : rendered.warnings) session.Warn(warning);
  UC_RETURN_IF_ERROR(rendered.refusal);
  if (!flags.quiet) session.out() << rendered.text;
  return kDone;
}

}  // namespace

void DeclareConfig(Syntax parent) {
  auto [command, flags] =
      parent.Command("config", "Print a Compose project in its normal form", RunConfig);
  command.Examples({"uc config", "uc config -q -f compose.yaml -f compose.prod.yaml"});
  command.Many("SERVICE", "", flags.compose.services, "Only these, and what they depend on")
      .Completes(NameKind::kComposeService);
  DeclareComposeFlags(command, flags.compose);
  command.Choice("-o,--format", {"yaml", "json"}, flags.format, "How to print it (default yaml)");
  command.Flag("--resolve-image-digests", flags.pin, "Pin the images as a deploy would");
  command.Flag("-q,--quiet", flags.quiet, "Only check it");
}

}  // namespace uc::cli
