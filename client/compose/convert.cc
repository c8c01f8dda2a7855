#include "client/compose/convert.h"

#include <algorithm>
#include <set>

#include "client/compose/keys.h"
#include "client/compose/lifecycle.h"
#include "client/compose/service.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;

// Lets a spec be validated before its image is read, or when that is faulty.
constexpr char kStandInImage[] = "scratch";

const Key& ServiceKey() { return *FindKey(FindKey(&RootKey(), "services"), "*"); }

std::vector<std::string> NamesIn(const Key& section) {
  std::vector<std::string> names;
  for (const Key* key : KeysOf(section)) names.emplace_back(key->name());
  return names;
}

// Whether the service has a key that is reported already, and was meant to give the image.
bool HasImageInAnotherForm(const Node& service) {
  return std::ranges::any_of(service.entries, [](const auto& entry) {
    return entry.first == "build" || entry.first == "extends" || entry.first == "provider" ||
           (entry.first != "image" && !Closest(entry.first, {"image"}).empty());
  });
}

class Converter {
 public:
  Converter(const std::vector<std::string>& profiles, const ProjectFiles& project,
            FileReader& files, Diagnostics& diagnostics)
      : profiles_(profiles), project_(project), files_(files), diagnostics_(diagnostics) {}

  std::vector<v1::ServiceSpec> Convert(const Node& root) {
    root_ = &root;
    const Field file(root, "", diagnostics_);
    CheckSpelling(file, RootKey());
    ReadSection(file, RootKey(), nullptr);
    // In Docker Compose, -p names the project.
    for (const std::string& profile : profiles_) {
      if (profile == "*" || known_profiles_.contains(profile)) continue;
      diagnostics_.Warn({}, "no service has the profile ", QuoteInput(profile),
                        "; to name the project, use --project-name");
    }
    MarkJobs(root, specs_, diagnostics_);
    return std::move(specs_);
  }

 private:
  // Covers the services that no profile enables too, as Compose does.
  void CheckSpelling(const Field& field, const Key& section) {
    for (const auto& [name, value] : field.node().entries) {
      const Key* key = FindKey(&section, name);
      if (key == nullptr) {
        ReportStranger(field, name, section);
      } else if (key->support == Support::kSection) {
        CheckSpelling(field.Child(name), *key);
      }
    }
  }

  void ReportStranger(const Field& parent, const std::string& name, const Key& section) {
    const Node& value = *parent.node().Find(name);
    if (name.starts_with("x-")) {
      const std::string meant = Closest(name, NamesIn(section));
      if (!meant.starts_with("x-")) return;
      diagnostics_.Warn(value.key_position, QuoteInput(name), " means nothing to uc; did you mean ",
                        QuoteInput(meant), "?");
    } else if (&section == &RootKey() && (value.Find("image") || value.Find("build"))) {
      Conceal(value, diagnostics_);
      diagnostics_.Error(value.key_position, "unknown key ", QuoteInput(name),
                         "; a service goes under `services:`");
    } else {
      parent.ReportUnknownKey(name, NamesIn(section));
    }
  }

  void ReadSection(const Field& field, const Key& section, ServiceDraft* service) {
    if (field.Is(Kind::kNull) || !field.ExpectMap()) return;
    for (const Key* key : KeysOf(section)) {
      for (const auto& [name, value] : field.node().entries) {
        const bool matches =
            key->name() == "*" ? FindKey(&section, name) == key : key->name() == name;
        if (!matches) continue;
        if (key == &ServiceKey()) {
          ReadService(name, field.Child(name));
        } else {
          ReadKey(field.Child(name), *key, service);
        }
      }
    }
  }

  void ReadKey(const Field& field, const Key& key, ServiceDraft* service) {
    const Position& position = field.node().key_position;
    // An empty value asks for nothing, unless the key's name is the request.
    const bool asks = !field.node().IsEmpty() || key.name() == "*";
    if (key.support == Support::kSection) {
      ReadSection(field, key, service);
    } else if (key.support == Support::kRefused && asks) {
      diagnostics_.Error(position, field.name(), " is not supported yet",
                         key.note.empty() ? "" : ": ", key.note);
    } else if (key.support == Support::kIgnored && asks) {
      diagnostics_.Warn(position, field.name(), " is ignored: ", key.note);
    } else if (key.read != nullptr && !field.Is(Kind::kNull) && !field.Is(Kind::kFaulty)) {
      ReadValidated(field, key, *service);
    }
  }

  // Validates after each key, so that a fault has its line. A faulty key is taken back, so that it
  // does not hide the faults of the next.
  void ReadValidated(const Field& field, const Key& key, ServiceDraft& service) {
    const v1::ServiceSpec before = service.spec;
    const int errors_before = diagnostics_.error_count();
    key.read(field, service);
    if (diagnostics_.error_count() == errors_before && !field.node().HoldsFault()) {
      const absl::Status valid = ValidateSpec(service.spec);
      if (valid.ok()) return;
      diagnostics_.Error(field.node().key_position, valid.message());
    }
    service.spec = before;
  }

  bool IsEnabled(const Field& service) {
    const std::optional<Field> field = service.Find("profiles");
    const std::vector<std::string> wanted = field ? field->Texts() : std::vector<std::string>();
    known_profiles_.insert(wanted.begin(), wanted.end());
    return wanted.empty() || std::ranges::any_of(profiles_, [&](const std::string& profile) {
             return profile == "*" || std::ranges::count(wanted, profile) > 0;
           });
  }

  void ReadService(const std::string& name, const Field& named) {
    const Node& node = named.node();
    const Field field(node, "", diagnostics_);
    if ((!named.Is(Kind::kNull) && !named.ExpectMap()) || !IsEnabled(field)) return;
    if (const absl::Status valid = ValidateServiceName(name); !valid.ok()) {
      diagnostics_.Error(node.key_position, valid.message());
    }
    ServiceDraft service = {
        .root = *root_, .project = project_, .files = files_, .diagnostics = diagnostics_};
    service.container().set_image(kStandInImage);
    ReadSection(field, ServiceKey(), &service);
    if (!field.Find("image") && !HasImageInAnotherForm(node)) {
      diagnostics_.Error(node.key_position, "the service ", QuoteInput(name), " has no image");
    }
    service.spec.set_name(name);
    specs_.push_back(std::move(service.spec));
  }

  const std::vector<std::string>& profiles_;
  const Node* root_ = nullptr;
  std::set<std::string> known_profiles_;
  const ProjectFiles& project_;
  FileReader& files_;
  Diagnostics& diagnostics_;
  std::vector<v1::ServiceSpec> specs_;
};

}  // namespace

std::vector<v1::ServiceSpec> ConvertServices(const Node& root,
                                             const std::vector<std::string>& profiles,
                                             const ProjectFiles& project, FileReader& files,
                                             Diagnostics& diagnostics) {
  return Converter(profiles, project, files, diagnostics).Convert(root);
}

}  // namespace uc::compose
