#include "client/compose/load/consistency.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/spelling.h"
#include "client/compose/text/scalars.h"
#include "resolver/dependencies.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;

void CheckNames(const Node& section, Diagnostics& diagnostics) {
  static const LazyRE2 kName = {R"([\w.-]+)"};
  for (const auto& [name, value] : section.entries) {
    if (RE2::FullMatch(name, *kName)) continue;
    diagnostics.Error(value.key_position, "invalid name ", QuoteInput(name),
                      ": use letters, digits, dots, dashes and underscores");
  }
}

void CheckImage(const std::string& name, const Field& service) {
  // A misspelt or invalid key is already reported, and may have been meant to give the image.
  const bool has_image = std::ranges::any_of(service->entries, [](const auto& entry) {
    const auto& [key, value] = entry;
    return value.kind == Kind::kInvalid
               ? !ClosestMatch(key, {"image", "build", "extends"}).empty()
               : (key == "image" || key == "build" || key == "provider") && !value.IsEmpty();
  });
  if (!has_image) {
    service.diagnostics().Error(service->key_position, "the service ", QuoteInput(name),
                                " has no image, and nothing to build");
  }
  const std::vector<std::string> platforms = service->At("build").At("platforms").Texts();
  if (!platforms.empty() && !service->At("platform").IsEmpty() &&
      std::ranges::count(platforms, service->At("platform").text) == 0) {
    service.At("platform").Error("is not among `build.platforms`");
  }
}

void CheckDeclared(const Node& root, const std::string& section, const std::string& name,
                   const Position& position, Diagnostics& diagnostics) {
  const Node& declared = root.At(section);
  if (declared.kind == Kind::kInvalid || declared.Find(name) != nullptr) return;
  diagnostics.Error(position, section, ": ", QuoteInput(name),
                    " is not declared under the top-level `", section, "`",
                    DidYouMean(name, declared.Keys()));
}

void CheckReferences(const Node& root, const Field& service) {
  Diagnostics& diagnostics = service.diagnostics();
  for (const char* section : {"networks", "models"}) {
    for (const auto& [name, value] : service->At(section).entries) {
      CheckDeclared(root, section, name, value.key_position, diagnostics);
    }
  }
  for (const Field& holder : {service, service.At("build")}) {
    for (const char* section : {"volumes", "configs", "secrets"}) {
      for (const Field& item : holder.At(section).Items()) {
        const Node& source = item->At("source");
        if (item->Has("type") && (item->At("type").text != "volume" || source.IsEmpty())) continue;
        CheckDeclared(root, section, source.text, source.position, diagnostics);
      }
    }
  }
  if (const Node& secret = service->At("x-http").At("basic_auth"); secret.kind == Kind::kScalar)
    CheckDeclared(root, "secrets", secret.text, secret.position, diagnostics);
}

void CheckDependencies(const Project& project, const Field& service) {
  const Field all = service.At("depends_on");
  for (const auto& [name, dependency] : all->entries) {
    const Node* other = project.declared.Find(name);
    if (other == nullptr) {
      service.diagnostics().Error(dependency.key_position, "depends_on: there is no service ",
                                  QuoteInput(name), DidYouMean(name, project.declared.Keys()));
    } else if (project.jobs.contains(name)) {
      service.diagnostics().Error(dependency.key_position, "depends_on: ", name,
                                  " is a job, which only its triggers start; to run it with each "
                                  "deploy, move it to `services`");
    } else if (project.root.At("services").Find(name) == nullptr &&
               dependency.At("required").IsTrue()) {
      service.diagnostics().Error(dependency.key_position, "depends_on: ", name,
                                  " is not enabled; add --profile ",
                                  other->At("profiles").Texts().front());
    }
  }
}

// Checks the settings that Compose allows in two places, and those that exclude each other.
void CheckAgreement(const Field& service) {
  const Field deploy = service.At("deploy");
  const Field limits = deploy.At("resources").At("limits");
  const Field reservations = deploy.At("resources").At("reservations");
  for (const auto& [key, other] : {std::pair<std::string, Field>("scale", deploy.At("replicas")),
                                   {"cpus", limits.At("cpus")},
                                   {"mem_limit", limits.At("memory")},
                                   {"pids_limit", limits.At("pids")},
                                   {"mem_reservation", reservations.At("memory")}}) {
    const Node& own = service->At(key);
    if (own.kind == Kind::kScalar && other.Is(Kind::kScalar) && own.text != other->text &&
        (own.text != "0" || key == "scale")) {
      other.Error("`", key, "` gives another value; keep one");
    }
  }
  if (!service->At("network_mode").IsEmpty() && !service->At("networks").IsEmpty()) {
    service.At("network_mode").Error("cannot go with `networks`; keep one");
  }
  if (service->Has("container_name") &&
      std::max(service->At("scale").Integer(), deploy->At("replicas").Integer()) > 1) {
    service.At("container_name")
        .Error("names one container, but there are several replicas; make it a network alias");
  }
}

void CheckTargets(Node& service, Diagnostics& diagnostics) {
  Node* tmpfs = service.Find("tmpfs");
  if (tmpfs == nullptr) return;
  std::set<std::string> targets;
  for (const Node& mount : service.At("volumes").items) targets.insert(mount.At("target").text);
  for (Node& item : tmpfs->items) {
    const std::string target = SplitAtColon(item.text).first;
    if (targets.insert(target).second) continue;
    Field(item, "tmpfs", diagnostics).Error("two things are mounted at ", QuoteInput(target));
    item.kind = Kind::kInvalid;
  }
}

}  // namespace

void CheckConsistency(Project& project) {
  Diagnostics& diagnostics = project.diagnostics;
  CheckNames(project.declared, diagnostics);
  for (const char* section : {"volumes", "configs", "secrets"}) {
    CheckNames(project.root.At(section), diagnostics);
  }
  DependencyGraph graph;
  std::map<std::string, std::string> containers;
  for (auto& [name, node] : project.root.entries["services"].entries) {
    if (node.kind == Kind::kInvalid) continue;
    const Field service(node, "", diagnostics);
    CheckImage(name, service);
    CheckReferences(project.root, service);
    CheckDependencies(project, service);
    CheckAgreement(service);
    CheckTargets(node, diagnostics);
    graph[name] = node.At("depends_on").Keys();
    if (const Field container = service.At("container_name"); container.Is(Kind::kScalar)) {
      const std::string& holder = containers.emplace(container->text, name).first->second;
      if (holder != name) container.Error("both ", holder, " and ", name, " have this one");
    }
  }
  if (const std::vector<std::string> cycle = FindCycle(graph); !cycle.empty()) {
    diagnostics.Error(project.Service(cycle[0])->At("depends_on").At(cycle[1]).key_position,
                      "depends_on: these form a cycle: ", absl::StrJoin(cycle, " -> "));
  }
}

}  // namespace uc::compose
