#include "client/compose/load/assembler.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/spelling.h"
#include "client/compose/load/merge.h"
#include "client/compose/text/dotenv.h"
#include "client/compose/text/yaml_reader.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;

constexpr size_t kMaxDepth = 32;
constexpr int kMaxIncludes = 500;

Node Take(Node& map, const std::string& key) {
  auto entry = map.entries.extract(key);
  return entry.empty() || entry.mapped().tag == Node::Tag::kReset ? Node()
                                                                  : std::move(entry.mapped());
}

}  // namespace

std::vector<Node> Assembler::Parse(const std::vector<const Source*>& sources) {
  std::vector<Node> documents;
  for (const Source* source : sources) {
    for (Node& document : ReadYaml(*source, diagnostics_)) {
      if (document.kind == Kind::kMap) {
        documents.push_back(std::move(document));
      } else if (document.kind != Kind::kNull) {
        Field(document, "a Compose file", diagnostics_).ExpectedMap();
        is_complete_ = false;
      }
    }
  }
  return documents;
}

Node Assembler::Assemble(std::vector<Node> documents, FileContext context) {
  const FileContext& stored = contexts_.emplace_back(std::move(context));
  Interpolator interpolator({&stored.variables}, diagnostics_);
  Node project;
  for (Node& document : documents) {
    interpolator.Expand(document);
    canonicalizer_.Rewrite(document, root_key_, stored);

    Node includes = Take(document, "include");
    Complete(includes, *root_key_.Find("include"), Field(includes, "include", diagnostics_));
    if (includes.HasError()) is_complete_ = false;
    including_.push_back(document.position.source);
    for (const Field& item : Field(includes, "include", diagnostics_).Items()) {
      Include(item, document);
    }
    including_.pop_back();

    if (Node* services = document.Find("services")) {
      for (auto& [name, service] : services->entries) Extend(service, *services, {name});
    }
    Merge(project, std::move(document), &root_key_);
    ApplyTags(project);
  }
  return project;
}

std::vector<Node> Assembler::ParseFiles(const Node& paths) {
  std::vector<const Source*> sources;
  for (const Node& path : paths.items) {
    const Source* source = files_.Read(path.text, path.position);
    if (std::ranges::count(including_, source) > 0) {
      diagnostics_.Error(path.position, "include: ", source->name, " comes to include itself");
    } else if (including_.size() > kMaxDepth || ++included_ > kMaxIncludes) {
      diagnostics_.Error(path.position, "include: past the limit of ", kMaxIncludes, " files, ",
                         kMaxDepth, " deep");
    } else if (source != nullptr) {
      sources.push_back(source);
    }
  }
  if (sources.size() == paths.items.size()) return Parse(sources);
  is_complete_ = false;
  return {};
}

void Assembler::Include(const Field& item, Node& document) {
  std::vector<Node> documents = ParseFiles(item->At("path"));
  if (documents.empty()) return;
  const std::string folder = item->Has("project_directory")
                                 ? item->At("project_directory").text
                                 : FolderOf(item->At("path").items.front().text);
  FileContext context = {
      .folder = folder, .project_folder = folder, .variables = item->context->variables};
  std::vector<Node> env_files = item->At("env_file").items;
  if (std::error_code error;
      env_files.empty() && std::filesystem::is_regular_file(folder + "/.env", error)) {
    env_files.push_back(item->Derive(Kind::kScalar, folder + "/.env"));
  }
  Variables own;
  for (const Node& path : env_files) {
    if (const Source* source = files_.Read(path.text, path.position)) {
      ReadDotenv(*source, DotenvFormat::kCompose, {&context.variables}, own, diagnostics_);
    }
  }
  context.variables.merge(own);

  Node included = Assemble(std::move(documents), std::move(context));
  std::erase_if(included.entries, [this](const auto& entry) {
    const Key* key = root_key_.Find(entry.first);
    return key == nullptr || key->type != Type::kSection;
  });
  // The including file has the highest precedence, followed by the earlier include.
  const Position position = document.position;
  Merge(included, std::move(document), &root_key_);
  document = std::move(included);
  document.position = position;
}

std::optional<Node> Assembler::FindBase(const Field& extends, const Node*& siblings) {
  const Node& file = extends->At("file");
  const FileContext* context = extends->context;
  if (!file.IsEmpty()) {
    const Source* source = files_.Read(file.text, file.position);
    if (source == nullptr) return std::nullopt;
    if (!extended_.contains(file.text)) {
      const std::vector<Node> documents = Parse({source});
      // Only the services that are extended get their canonical form.
      for (const Node& document : documents) diagnostics_.RedactSensitiveValues(document);
      extended_[file.text] = documents.empty() ? Node() : documents.front().At("services");
    }
    siblings = &extended_[file.text];
    FileContext& own = contexts_.emplace_back(*context);
    own.folder = FolderOf(file.text);
    context = &own;
  }
  const std::string& name = extends->At("service").text;
  const Node* found = siblings->Find(name);
  if (found == nullptr) {
    extends.Error(file.IsEmpty() ? "this file" : files_.NameOf(file.text), " has no service ",
                  QuoteInput(name), DidYouMean(name, siblings->Keys()));
  }
  if (found == nullptr || !canonicalizer_.Charge(*found)) return std::nullopt;
  Node base = *found;
  if (base.context == nullptr) {
    Interpolator({&context->variables}, diagnostics_).Expand(base);
    canonicalizer_.Rewrite(base, ServiceKey(root_key_), *context);
  }
  return base;
}

void Assembler::Extend(Node& service, const Node& siblings, std::vector<std::string> chain) {
  if (!service.Has("extends") || service.At("extends").tag == Node::Tag::kReset) return;
  Node request = service.At("extends");
  const Field extends(request, "extends", diagnostics_);
  Complete(request, *ServiceKey(root_key_).Find("extends"), extends);
  const std::string& file = request.At("file").text;
  chain.push_back(request.At("service").text + (file.empty() ? "" : " in " + files_.NameOf(file)));

  const Node* base_siblings = &siblings;
  std::optional<Node> base;
  if (chain.size() > kMaxDepth) {
    chain.resize(4);
    extends.Error("goes round in a cycle, or deeper than the limit of ", kMaxDepth, ": ",
                  absl::StrJoin(chain, " -> "), " ...");
  } else if (!request.HasError()) {
    base = FindBase(extends, base_siblings);
  }
  if (base) Extend(*base, *base_siblings, std::move(chain));
  service.entries.erase("extends");
  if (!base || base->kind == Kind::kInvalid) {
    service.kind = Kind::kInvalid;
    return;
  }
  ApplyTags(*base);
  const Node::Tag tag = std::exchange(service.tag, Node::Tag::kNone);
  Merge(*base, std::move(service), &ServiceKey(root_key_));
  service = *std::move(base);
  service.tag = tag;
}

}  // namespace uc::compose
