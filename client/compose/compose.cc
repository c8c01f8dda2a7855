#include "client/compose/compose.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "client/compose/convert.h"
#include "client/compose/field.h"
#include "client/compose/files.h"
#include "client/compose/merge.h"
#include "client/compose/selection.h"
#include "client/compose/yaml_reader.h"
#include "resolver/validate.h"

namespace uc {
namespace compose {
namespace {

using Kind = Node::Kind;

constexpr char kProjectNameVariable[] = "COMPOSE_PROJECT_NAME";

// As Compose makes a project's name from a folder's, or from the file's `name`.
std::string NormalisedName(absl::string_view text) {
  std::string name = absl::AsciiStrToLower(text);
  std::erase_if(name, [](char c) { return !absl::ascii_isalnum(c) && c != '-' && c != '_'; });
  return name.erase(0, name.find_first_not_of("-_"));
}

class Loader {
 public:
  explicit Loader(const ComposeOptions& options)
      : options_(options), files_(options.working_folder, diagnostics_) {}

  absl::StatusOr<ComposeProject> Load() {
    project_ = FindProjectFiles(options_, files_, diagnostics_);
    bool is_complete = diagnostics_.error_count() == 0;
    std::vector<Node> documents = ReadDocuments(is_complete);
    // With a file or a variable missing, further errors would be guesses.
    if (!is_complete) return WithEveryLineConcealed(documents);

    ComposeProject result = {.folder = project_.folder};
    result.deployment.set_project(ChooseName(documents));
    project_.variables[kProjectNameVariable] = result.deployment.project();
    Convert(Merge(std::move(documents)), result);
    UC_RETURN_IF_ERROR(diagnostics_.Errors());
    UC_RETURN_IF_ERROR(SelectServices(options_.services, result.deployment));
    result.warnings = diagnostics_.Warnings();
    return result;
  }

 private:
  std::vector<Node> ReadDocuments(bool& is_complete) {
    std::vector<Node> documents;
    for (const Source* source : project_.sources) {
      for (Node& document : ReadYaml(*source, diagnostics_)) {
        if (document.kind == Kind::kMap) {
          documents.push_back(std::move(document));
        } else if (document.kind != Kind::kNull) {
          Field(document, "a Compose file", diagnostics_).ExpectMap();
          is_complete = false;
        }
      }
    }
    return documents;
  }

  absl::Status WithEveryLineConcealed(const std::vector<Node>& documents) {
    for (const Node& document : documents) Conceal(document, diagnostics_);
    return diagnostics_.Errors();
  }

  // It is needed before the rest is interpolated, which may use it.
  std::string ChooseName(const std::vector<Node>& documents) {
    std::string name = options_.project_name;
    if (name.empty()) name = ValueOf(project_.variables, kProjectNameVariable);
    if (!name.empty()) return Checked(name, {}, "");

    const Node* typed = nullptr;
    for (const Node& document : documents) {
      if (const Node* node = document.Find("name")) typed = node;
    }
    if (typed != nullptr && typed->kind == Kind::kScalar) {
      const auto text =
          Interpolator({&project_.variables}, diagnostics_).Expand(typed->text, typed->position);
      if (!text) return "";
      if (!text->empty()) return Checked(NormalisedName(*text), typed->position, "");
    }
    return Checked(NormalisedName(std::filesystem::path(project_.folder).filename().string()), {},
                   ". It comes from the folder's name: set `name:` in the file, or --project-name");
  }

  std::string Checked(const std::string& name, const Position& position, absl::string_view hint) {
    const absl::Status valid = ValidateProjectName(name);
    if (!valid.ok()) diagnostics_.Error(position, valid.message(), hint);
    return name;
  }

  Node Merge(std::vector<Node> documents) {
    Interpolator interpolator({&project_.variables}, diagnostics_);
    Node root;
    for (Node& document : documents) {
      interpolator.Expand(document);
      MergeDocument(std::move(document), root, diagnostics_);
    }
    return root;
  }

  void Convert(const Node& root, ComposeProject& result) {
    const Field file(root, "", diagnostics_);
    if (const auto name = file.Find("name")) name->Text();
    if (const auto context = file.Find("x-context")) result.context = context->Text().value_or("");

    std::vector<std::string> profiles =
        options_.profiles.empty() ? SplitList(ValueOf(project_.variables, "COMPOSE_PROFILES"))
                                  : options_.profiles;
    for (const std::string& name : options_.services) {
      const auto services = file.Find("services");
      const auto service = services ? services->Find(name) : std::nullopt;
      if (const auto own = service ? service->Find("profiles") : std::nullopt) {
        for (const std::string& profile : own->Texts()) profiles.push_back(profile);
      }
    }
    for (v1::ServiceSpec& spec : ConvertServices(root, profiles, project_, files_, diagnostics_)) {
      *result.deployment.add_services() = std::move(spec);
    }
    result.deployment.set_whole_project(true);
    if (result.deployment.services().empty() && diagnostics_.error_count() == 0) {
      const Node* services = root.Find("services");
      diagnostics_.Error({}, project_.sources.front()->name, ": ",
                         services == nullptr || services->IsEmpty()
                             ? "there are no services"
                             : "every service has a profile, and none is enabled; use --profile");
    }
  }

  const ComposeOptions& options_;
  Diagnostics diagnostics_;
  FileReader files_;
  ProjectFiles project_;
};

}  // namespace
}  // namespace compose

absl::StatusOr<ComposeProject> LoadCompose(const ComposeOptions& options) {
  return compose::Loader(options).Load();
}

std::map<std::string, std::string> ProcessEnvironment() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (const size_t equals = text.find('='); equals != std::string::npos) {
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return variables;
}

}  // namespace uc
