#include "client/compose/environment.h"

#include "base/files.h"
#include "client/compose/dotenv.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;

void SetVariable(const Field& origin, const std::string& name, const std::string& value,
                 ServiceDraft& service) {
  if (value.starts_with("secret://")) {
    origin.Error(QuoteInput(name), " is a secret:// value, which is not supported yet");
  }
  (*service.container().mutable_environment())[name] = value;
}

struct EnvFile {
  std::optional<std::string> path;
  bool required = true;
  DotenvFormat format = DotenvFormat::kCompose;
};

EnvFile DescribeEnvFile(const Field& item) {
  if (!item.Is(Kind::kMap)) return {.path = item.Text()};
  item.ExpectKeys({"path", "required", "format"});
  EnvFile file;
  if (const auto path = item.Find("path")) {
    file.path = path->Text();
  } else {
    item.Error("`path` is missing");
  }
  if (const auto required = item.Find("required")) file.required = required->Bool().value_or(true);
  if (const auto format = item.Find("format"); format && format->OneOf({"raw"})) {
    file.format = DotenvFormat::kRaw;
  }
  return file;
}

std::string Locate(const std::string& path, const ProjectFiles& project) {
  const std::string home = ValueOf(project.variables, "HOME");
  if (path.starts_with("~/") && !home.empty()) return ResolvePath(home, path.substr(2));
  return ResolvePath(project.folder, path);
}

}  // namespace

void ReadEnvironment(const Field& field, ServiceDraft& service) {
  if (!field.Is(Kind::kMap)) {
    field.Expected("a mapping, or a list of NAME=value");
    return;
  }
  for (const auto& [name, node] : field.node().entries) {
    // What follows a `=` in a name was meant as the value.
    const Field value(node, "environment." + name.substr(0, name.find('=')), service.diagnostics);
    if (name.empty() || name.find('=') != std::string::npos) {
      value.Error("a variable's name cannot be empty or hold `=`");
    } else if (!value.Is(Kind::kNull)) {
      SetVariable(value, name, value.Text().value_or(""), service);
    } else if (const std::string* inherited = Lookup({&service.project.variables}, name)) {
      SetVariable(value, name, *inherited, service);
    } else {
      service.unset_variables.insert(name);
    }
  }
}

void ReadEnvFiles(const Field& field, ServiceDraft& service) {
  const Variables own(service.container().environment().begin(),
                      service.container().environment().end());
  Variables variables;
  for (const Field& item : field.Items()) {
    const EnvFile file = DescribeEnvFile(item);
    if (!file.path) continue;
    const std::string path = Locate(*file.path, service.project);
    if (!file.required && !PathExists(path)) continue;
    if (const Source* source = service.files.Read(path, item.node().position)) {
      ReadDotenv(*source, file.format, {&service.project.variables, &own}, variables,
                 service.diagnostics);
    }
  }
  for (const auto& [name, value] : variables) {
    if (!own.contains(name) && !service.unset_variables.contains(name)) {
      SetVariable(field, name, value, service);
    }
  }
}

}  // namespace uc::compose
