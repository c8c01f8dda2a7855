#include "client/compose/load/loader.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/status.h"
#include "base/utf8.h"
#include "client/compose/load/consistency.h"
#include "client/compose/text/dotenv.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;

constexpr char kProjectNameVariable[] = "COMPOSE_PROJECT_NAME";

// Makes a project's name from a folder's name or the file's `name`, as Docker Compose does.
std::string NormalisedName(absl::string_view text) {
  std::string name = absl::AsciiStrToLower(text);
  std::erase_if(name, [](char c) { return !absl::ascii_isalnum(c) && c != '-' && c != '_'; });
  return name.erase(0, name.find_first_not_of("-_"));
}

// Chooses the project's name. This comes before interpolation, because the files may use the name.
void ChooseName(const ComposeOptions& options, const std::vector<Node>& documents,
                Project& project) {
  const auto take = [&](const std::string& name, const Position& position, const char* hint) {
    project.name = name;
    const absl::Status valid = ValidateProjectName(name);
    if (!valid.ok()) project.diagnostics.Error(position, valid.message(), hint);
  };
  std::string given = options.project_name;
  if (given.empty()) given = ValueOf(project.found.variables, kProjectNameVariable);
  project.name_is_overridden = !given.empty();
  if (!given.empty()) return take(given, {}, "");

  const Node* typed = nullptr;
  for (const Node& document : documents) {
    if (const Node* node = document.Find("name")) typed = node;
  }
  if (typed != nullptr && typed->kind == Kind::kScalar) {
    project.name_is_overridden = absl::StrContains(typed->text, '$');
    const auto text = Interpolator({&project.found.variables}, project.diagnostics)
                          .Expand(typed->text, typed->position);
    if (!text) return;
    const std::string name = NormalisedName(*text);
    if (!absl::EqualsIgnoreCase(name, *text)) {
      project.diagnostics.Warn(typed->position, "name: the project is called ", name,
                               ", as only a-z, digits, - and _ are kept");
    }
    // If no character is kept, the error shows the name as it was written.
    if (!text->empty()) return take(name.empty() ? *text : name, typed->position, "");
  }
  project.name_is_from_folder = true;
  take(NormalisedName(std::filesystem::path(project.found.folder).filename().string()), {},
       ". It comes from the folder's name: set `name:` in the file, or --project-name");
}

// Jobs share their names and most of their keys with services, so they are loaded as services.
void MoveJobsToServices(Project& project) {
  Node& services = project.root.Default("services", Kind::kMap);
  auto jobs = project.root.entries.extract("jobs");
  if (jobs.empty()) return;
  for (auto& [name, job] : jobs.mapped().entries) {
    if (services.Find(name) != nullptr) {
      project.diagnostics.Error(job.key_position, "jobs: a service is called ", QuoteInput(name),
                                " too; rename one of them");
      continue;
    }
    project.jobs.insert(name);
    services.entries[name] = std::move(job);
  }
}

void ApplyProfiles(const ComposeOptions& options, Project& project) {
  std::set<std::string> known = {"*"};
  for (const auto& [name, service] : project.declared.entries) {
    for (const std::string& profile : service.At("profiles").Texts()) known.insert(profile);
  }
  std::set<std::string> enabled;
  for (const std::string& profile :
       options.profiles.empty() ? SplitList(ValueOf(project.found.variables, "COMPOSE_PROFILES"))
                                : options.profiles) {
    enabled.insert(profile);
    // In Docker Compose, -p names the project.
    if (known.contains(profile)) continue;
    project.diagnostics.Warn({}, "no service has the profile ", QuoteInput(profile),
                             "; to name the project, use --project-name");
  }
  for (const std::string& name : options.services) {
    for (const std::string& profile : project.declared.At(name).At("profiles").Texts()) {
      enabled.insert(profile);
    }
  }
  std::erase_if(project.root.entries["services"].entries, [&](const auto& entry) {
    const std::vector<std::string> wanted = entry.second.At("profiles").Texts();
    return !wanted.empty() && !enabled.contains("*") &&
           std::ranges::none_of(wanted, [&](const auto& one) { return enabled.contains(one); });
  });
}

// Keeps only the named services and all that they depend on.
absl::Status SelectServices(const std::vector<std::string>& named, Project& project) {
  if (named.empty()) return absl::OkStatus();
  Node& services = project.root.entries["services"];
  for (const std::string& name : named) {
    if (services.Find(name) != nullptr) continue;
    UC_RETURN_IF_ERROR(project.diagnostics.Errors());
    return absl::NotFoundError(absl::StrCat("the project ", project.name, " has no service ",
                                            QuoteInput(name), ", only ",
                                            absl::StrJoin(project.declared.Keys(), ", ")));
  }
  const std::set<std::string> selected =
      WithDependencies(named, services, [](const Node& /*dependency*/) { return true; });
  std::erase_if(services.entries,
                [&](const auto& entry) { return !selected.contains(entry.first); });
  return absl::OkStatus();
}

// Gives each entry without a value the value of the project's variable of that name.
void Inherit(Node* map, const std::string& name, Diagnostics& diagnostics) {
  if (map == nullptr) return;
  for (auto& [variable, value] : map->entries) {
    if (variable.ends_with(' ')) {
      Field(*map, name, diagnostics)
          .At(variable)
          .ErrorIfStrict("remove the space from the end of the name");
    }
    if (value.kind != Kind::kNull) continue;
    const std::string* inherited = Lookup({&value.context->variables}, variable);
    if (inherited == nullptr) continue;
    if (!IsValidUtf8(*inherited)) Field(*map, name, diagnostics).At(variable).Error("not UTF-8");
    value.kind = Kind::kScalar;
    value.text = *inherited;
  }
}

// Adds the variables of `files` to the service's map `key`. The map's own entries take precedence,
// and the files may refer to them.
void AddFromFiles(Node& service, const std::string& key, const Node& files, Project& project) {
  if (files.items.empty() || service.At(key).kind == Kind::kInvalid) return;
  if (!project.assembler.Charge(files)) return;
  Node& map = service.Default(key, Kind::kMap);
  Variables own;
  for (const auto& [name, value] : map.entries) {
    if (value.kind == Kind::kScalar) own[name] = value.text;
  }
  Variables variables;
  for (const Field& item : Field(files, "", project.diagnostics).Items()) {
    const std::string& path = item.Is(Kind::kMap) ? item->At("path").text : item->text;
    if (item->At("required").text == "false" && !PathExists(path)) continue;
    if (const Source* source = project.files.Read(path, item->position)) {
      ReadDotenv(*source, item->Has("format") ? DotenvFormat::kRaw : DotenvFormat::kCompose,
                 {&item->context->variables, &own}, variables, project.diagnostics);
    }
  }
  for (const auto& [name, value] : variables) {
    map.entries.try_emplace(name, files.Derive(Kind::kScalar, value));
  }
  // Every service has its own copy of a shared file's variables, so each copy counts.
  if (!project.assembler.Charge(map)) map.entries.clear();
}

void ResolveVariables(Node& service, Project& project) {
  if (service.kind != Kind::kMap) return;
  Inherit(service.Find("environment"), "environment", project.diagnostics);
  AddFromFiles(service, "environment", service.At("env_file"), project);
  service.entries.erase("env_file");
  AddFromFiles(service, "labels", service.At("label_file"), project);
  Node* build = service.Find("build");
  if (Node* args = build == nullptr ? nullptr : build->Find("args")) {
    Inherit(args, "build.args", project.diagnostics);
    std::erase_if(args->entries,
                  [](const auto& entry) { return entry.second.kind == Kind::kNull; });
  }
}

void NameResources(Project& project) {
  Node& networks = project.root.Default("networks", Kind::kMap);
  if (networks.kind == Kind::kMap) networks.Default("default", Kind::kMap);
  for (const std::string section : {"networks", "volumes", "configs", "secrets"}) {
    Node* resources = project.root.Find(section);
    if (resources == nullptr) continue;
    for (auto& [key, resource] : resources->entries) {
      if (resource.kind == Kind::kInvalid) continue;
      if (resource.At("name").IsEmpty()) resource.entries.erase("name");
      resource.Default("name", Kind::kScalar,
                       resource.At("external").IsTrue() ? key : project.name + "_" + key);
      if (section == "networks") resource.Default("ipam", Kind::kMap);
    }
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Project>> LoadProject(const Key& root_key,
                                                     const ComposeOptions& options, bool strict) {
  auto project = std::make_unique<Project>(root_key, options.working_folder);
  Diagnostics& diagnostics = project->diagnostics;
  if (strict) diagnostics.SetStrict();
  ProjectFiles& found = project->found = FindProjectFiles(options, project->files, diagnostics);
  const bool has_all_files = diagnostics.error_count() == 0;
  std::vector<Node> documents = project->assembler.Parse(found.sources);
  // With a file or a variable missing, further errors would be guesses.
  if (!has_all_files || !project->assembler.is_complete()) {
    for (const Node& document : documents) diagnostics.Redact(document);
    return diagnostics.Errors();
  }
  if (documents.empty()) {
    return absl::InvalidArgumentError(found.sources.front()->name + ": there are no services");
  }

  ChooseName(options, documents, *project);
  found.variables[kProjectNameVariable] = project->name;
  Node& root = project->root = project->assembler.Assemble(
      std::move(documents),
      {.folder = found.folder, .project_folder = found.folder, .variables = found.variables});
  if (!project->assembler.is_complete() || root.kind != Kind::kMap) return diagnostics.Errors();

  Complete(root, root_key, Field(root, "", diagnostics));
  root.Set("name", project->name);
  root.entries.erase("version");
  NameResources(*project);
  MoveJobsToServices(*project);
  project->declared = root.At("services");
  ApplyProfiles(options, *project);
  CheckConsistency(*project);
  UC_RETURN_IF_ERROR(SelectServices(options.services, *project));
  for (auto& [name, service] : root.entries["services"].entries) {
    ResolveVariables(service, *project);
  }
  return project;
}

}  // namespace uc::compose
