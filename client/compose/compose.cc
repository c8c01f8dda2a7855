#include "client/compose/compose.h"

#include <unistd.h>

#include <algorithm>

#include "base/status.h"
#include "base/subprocess.h"
#include "client/compose/builds.h"
#include "client/compose/convert/convert.h"
#include "client/compose/key_table.h"
#include "client/compose/load/loader.h"
#include "client/compose/load/origin.h"
#include "client/compose/load/print.h"
#include "resolver/resolver.h"

namespace uc {
namespace {

// Converts a loaded project, and adds what its caller needs besides the deployment.
ComposeProject ToComposeProject(compose::Project& project, const ComposeOptions& options,
                                compose::LocalInputs inputs = compose::LocalInputs::kRead) {
  compose::ConvertedProject converted = compose::Convert(project, options, inputs);
  return {.deployment = std::move(converted.deployment),
          .builds = compose::ReadBuilds(project),
          .secret_commands = std::move(converted.secret_commands),
          .folder = project.found.folder,
          .context = project.root.At("x-context").text,
          .warnings = project.diagnostics.Warnings(),
          .local_files = std::move(converted.local_files)};
}

absl::Status PinImages(compose::Project& project, const RenderOptions& render) {
  ComposeProject outline = ToComposeProject(project, {.outline_only = true});
  UC_RETURN_IF_ERROR(project.diagnostics.Errors());
  const auto is_built = [&](const v1::ServiceSpec& spec) {
    const std::string& image = spec.container().image();
    return image.empty() || std::ranges::any_of(outline.builds, [&](const auto& entry) {
             return entry.second.image == image;
           });
  };
  auto& specs = *outline.deployment.mutable_services();
  specs.erase(std::remove_if(specs.begin(), specs.end(), is_built), specs.end());
  if (specs.empty()) return absl::OkStatus();
  for (v1::ServiceSpec& spec : specs) spec.clear_depends_on();
  UC_RETURN_IF_ERROR(render.pin(outline));
  for (const v1::ServiceSpec& spec : outline.deployment.services()) {
    project.root.entries["services"].entries[spec.name()].Set("image", spec.container().image());
  }
  return absl::OkStatus();
}

// Returns the error that a deploy to any cluster would find in the project's text.
absl::Status CheckDeployable(compose::Project& project, const ComposeOptions& options) {
  ComposeProject converted = ToComposeProject(project, options, compose::LocalInputs::kLeftUnread);
  UC_RETURN_IF_ERROR(project.diagnostics.Errors());
  const std::string& file = project.found.sources.front()->name;
  if (project.declared.entries.empty())
    return absl::InvalidArgumentError(file + ": there are no services");
  for (v1::ServiceSpec& spec : *converted.deployment.mutable_services()) {
    if (converted.builds.contains(spec.name())) spec.mutable_container()->set_image("scratch");
  }
  ResolveOptions resolve;
  resolve.context.set_cluster_domain("cluster.invalid");
  return Annotate(Resolve(std::move(converted.deployment), resolve).status(), file);
}

}  // namespace

absl::StatusOr<ComposeProject> LoadCompose(const ComposeOptions& options) {
  UC_ASSIGN_OR_RETURN(const auto project, compose::LoadProject(compose::RootKey(), options));
  ComposeProject result = ToComposeProject(*project, options);
  UC_RETURN_IF_ERROR(project->diagnostics.Errors());
  if (!options.outline_only && result.deployment.services().empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(project->found.sources.front()->name, ": ",
                     result.deployment.spared().empty()
                         ? "there are no services"
                         : "every service has a profile, and none is enabled; use --profile"));
  }
  if (options.outline_only && !options.with_checkout) return result;
  const compose::Origin origin(project->found);
  if (!project->name_is_overridden) result.deployment.set_origin(origin.Id());
  if (v1::Checkout checkout = origin.Checkout(); !checkout.folder_ids().empty()) {
    checkout.set_names_project(project->name_is_from_folder);
    *result.deployment.mutable_checkout() = std::move(checkout);
  }
  return result;
}

bool HasComposeFiles(const ComposeOptions& options) {
  compose::Diagnostics diagnostics;
  compose::FileReader reader(options.working_folder, diagnostics);
  return !compose::FindProjectFiles(options, reader, diagnostics).paths.empty();
}

absl::StatusOr<RenderedCompose> RenderCompose(const ComposeOptions& options,
                                              const RenderOptions& render) {
  UC_ASSIGN_OR_RETURN(const auto project,
                      compose::LoadProject(compose::RootKey(), options, /*strict=*/true));
  UC_RETURN_IF_ERROR(project->diagnostics.Errors());
  if (render.pin) UC_RETURN_IF_ERROR(PinImages(*project, render));
  const absl::Status refusal = CheckDeployable(*project, options);
  const auto print = render.json ? compose::PrintJson : compose::PrintYaml;
  return RenderedCompose{.text = print(std::move(project->root), project->root_key),
                         .warnings = project->diagnostics.Warnings(),
                         .refusal = refusal};
}

std::map<std::string, std::string> ProcessEnvironment() { return OwnEnvironment(); }

}  // namespace uc
