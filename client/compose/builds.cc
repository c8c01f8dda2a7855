#include "client/compose/builds.h"

#include "absl/strings/match.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;

constexpr absl::string_view kServiceScheme = "service:";

BuildSpec::Secret ReadSecret(const Field& grant, Project& project) {
  const Field declared = project.Resource("secrets", grant->At("source").text);
  BuildSpec::Secret secret = {.id = grant->At(grant->Has("target") ? "target" : "source").text,
                              .file = declared->At("file").text};
  if (const Field variable = declared.At("environment"); variable.Is(Kind::kScalar)) {
    if (!variable->context->variables.contains(variable->text))
      grant.Warn("the variable " + variable->text + " is not set, so the build's secret is empty");
    secret.value = ValueOf(variable->context->variables, variable->text);
  } else if (declared.Is(Kind::kMap) && secret.file.empty()) {
    grant.Error("a build takes only secrets from a `file` or the `environment`");
  }
  return secret;
}

BuildSpec ReadBuild(const Field& field, Project& project) {
  const Node& node = field.node();
  BuildSpec build = {.context = node.At("context").text,
                     .dockerfile = node.At("dockerfile").text,
                     .dockerfile_inline = node.At("dockerfile_inline").text,
                     .target = node.At("target").text,
                     .labels = node.At("labels").Pairs(),
                     .additional_contexts = node.At("additional_contexts").Pairs(),
                     .ssh = node.At("ssh").Texts(),
                     .tags = node.At("tags").Texts(),
                     .platforms = node.At("platforms").Texts(),
                     .cache_from = node.At("cache_from").Texts(),
                     .cache_to = node.At("cache_to").Texts(),
                     .entitlements = node.At("entitlements").Texts(),
                     .extra_hosts = node.At("extra_hosts").Texts(),
                     .network = node.At("network").text,
                     .isolation = node.At("isolation").text,
                     .provenance = node.At("provenance").text,
                     .sbom = node.At("sbom").text,
                     .shm_size = node.At("shm_size").Integer(),
                     .no_cache = node.At("no_cache").IsTrue(),
                     .pull = node.At("pull").IsTrue(),
                     .privileged = node.At("privileged").IsTrue()};
  for (std::string& entry : build.extra_hosts) entry[entry.find('=')] = ':';
  for (const auto& [name, value] : node.At("args").entries) {
    const std::string* text =
        value.kind == Kind::kNull ? Lookup({&value.context->variables}, name) : &value.text;
    if (text != nullptr) build.args[name] = *text;
  }
  for (const auto& [name, value] : node.At("ulimits").entries) {
    build.ulimits[name] = {.soft = (value.Has("soft") ? value.At("soft") : value).Integer(),
                           .hard = (value.Has("hard") ? value.At("hard") : value).Integer()};
  }
  for (const Field& grant : field.At("secrets").Items()) {
    build.secrets.push_back(ReadSecret(grant, project));
  }
  return build;
}

// Returns the services whose built images `service` needs.
std::vector<std::string> ImageDependencies(const Field& service, const Node& declared,
                                           const std::string& project) {
  std::vector<std::string> names;
  const Field contexts = service.At("build").At("additional_contexts");
  for (const auto& [key, context] : contexts->entries) {
    if (!absl::StartsWith(context.text, kServiceScheme)) continue;
    names.push_back(context.text.substr(kServiceScheme.size()));
    if (!declared.At(names.back()).Has("build")) {
      contexts.At(key).Error("no service ", QuoteInput(names.back()), " has a `build`");
    }
  }
  for (const Node& step : service->At("pre_start").items) {
    const std::string& named = step.At("image").text;
    if (named == service->At("image").text) continue;
    for (const auto& [name, other] : declared.entries) {
      if (other.Has("build") &&
          named == (other.Has("image") ? other.At("image").text : project + "-" + name))
        names.push_back(name);
    }
  }
  const std::string& image = service->At("image").text;
  if (service->Has("build")) return names;
  // A build without an `image` gets the name PROJECT-SERVICE from Docker Compose. No registry has
  // an image of that name, so it has to be built.
  for (const auto& [name, other] : declared.entries) {
    if (other.Has("build") && !other.Has("image") && image == project + "-" + name)
      names.push_back(name);
  }
  if (!absl::StrContains(image, "{{")) return names;
  for (const auto& [name, other] : declared.entries) {
    if (other.At("image").text == image) names.push_back(name);
  }
  return names;
}

}  // namespace

std::map<std::string, BuildSpec> ReadBuilds(Project& project) {
  std::map<std::string, BuildSpec> builds;
  std::set<std::string> seen;
  std::vector<std::string> pending = project.root.At("services").Keys();
  while (!pending.empty()) {
    const std::string name = pending.back();
    pending.pop_back();
    if (!seen.insert(name).second) continue;
    const Field service(project.declared.At(name), "", project.diagnostics);
    for (const std::string& other : ImageDependencies(service, project.declared, project.name))
      pending.push_back(other);
    if (!service->Has("build")) continue;
    builds[name] = ReadBuild(service.At("build"), project);
    builds[name].image = service->At("image").text;
  }
  return builds;
}

}  // namespace uc::compose
