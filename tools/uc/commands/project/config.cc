// config: a Compose project as uc reads it.
#include <ostream>

#include "base/status.h"
#include "client/compose/compose.h"
#include "client/logins.h"
#include "tools/uc/commands.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

struct ConfigCommand {
  ComposeOptions project;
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

absl::StatusOr<ExitCode> Execute(Session& session, const ConfigCommand& command) {
  UC_ASSIGN_OR_RETURN(const ComposeOptions options, WithSurroundings(session, command.project));
  RenderOptions render = {.json = command.format == "json"};
  if (command.pin) render.pin = [&](ComposeProject& outline) { return Pin(session, outline); };
  UC_ASSIGN_OR_RETURN(const RenderedCompose rendered, RenderCompose(options, render));
  for (const std::string& warning : rendered.warnings) session.Warn(warning);
  UC_RETURN_IF_ERROR(rendered.refusal);
  if (!command.quiet) session.console().out << rendered.text;
  return kDone;
}

}  // namespace

void DeclareConfig(Syntax parent) {
  auto [app, config] =
      parent.Command<ConfigCommand>("config", "Print a Compose project in its normal form");
  app.Examples({"uc config", "uc config -q -f compose.yaml -f compose.prod.yaml"});
  ComposeOptions& project = config.project;
  app.Many("SERVICE", "", project.services, "Only these, and what they depend on");
  app.List("-f,--file", "FILE", project.files, "A Compose file, or - for stdin");
  app.List("-p,--profile", "NAME", project.profiles, "Enable a profile").Commas();
  app.List("--env-file", "FILE", project.env_files, "Read variables from this, not .env");
  app.Name("--project-name", "NAME", project.project_name, "The project's name");
  app.Choice("-o,--format", {"yaml", "json"}, config.format, "How to print it (default yaml)");
  app.Flag("--resolve-image-digests", config.pin, "Pin the images as a deploy would");
  app.Flag("-q,--quiet", config.quiet, "Only check it");
}

}  // namespace uc::cli
