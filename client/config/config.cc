#include "client/config.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text_file.h"
#include "client/compose/text/yaml_reader.h"
#include "client/compose/text/yaml_writer.h"
#include "resolver/quote.h"

namespace uc {
namespace {

constexpr int kFormatVersion = 1;
constexpr size_t kMaxFileBytes = 1 << 20;
constexpr size_t kMaxContexts = 1000;
constexpr size_t kMaxConnections = 1000;

using compose::Diagnostics;
using compose::Node;

void ReportUnknownConfigKey(const std::string& key, const Node& value, Diagnostics& diagnostics) {
  diagnostics.Error(value.key_position, "unknown key ", QuoteInput(key));
}

// Returns `node`, after reporting an error if it is of another kind. Null counts as an empty value.
const Node& Expect(Node::Kind kind, const Node& node, Diagnostics& diagnostics) {
  if (node.kind != kind && node.kind != Node::Kind::kNull) {
    diagnostics.Error(node.position, "expected ",
                      kind == Node::Kind::kMap    ? "keys with values"
                      : kind == Node::Kind::kList ? "a list of connections"
                                                  : "text");
  }
  return node;
}

Connection ReadConnection(const Node& node, Diagnostics& diagnostics) {
  std::vector<std::string> addresses;
  for (const auto& [key, value] : Expect(Node::Kind::kMap, node, diagnostics).entries) {
    const std::string& text = Expect(Node::Kind::kScalar, value, diagnostics).text;
    if (key == "ssh" || key == "ssh_go") {
      addresses.push_back(text);
    } else if (key == "unix" || key == "tcp") {
      addresses.push_back(absl::StrCat(key, "://", text));
    } else if (key != "ssh_key_file" && key != "machine_id") {
      ReportUnknownConfigKey(key, value, diagnostics);
    }
  }
  absl::StatusOr<Connection> connection =
      addresses.size() == 1
          ? Connection::Parse(addresses.front())
          : absl::InvalidArgumentError("a connection has exactly one of `ssh` and `unix`");
  if (!connection.ok()) {
    diagnostics.Error(node.position, connection.status().message());
    return {};
  }
  connection->ssh_key_file = node.At("ssh_key_file").text;
  connection->machine_id = node.At("machine_id").text;
  return *connection;
}

std::vector<Connection> ReadContext(const Node& node, Diagnostics& diagnostics) {
  for (const auto& [key, value] : Expect(Node::Kind::kMap, node, diagnostics).entries) {
    if (key != "connections") ReportUnknownConfigKey(key, value, diagnostics);
  }
  const Node& list = Expect(Node::Kind::kList, node.At("connections"), diagnostics);
  if (list.items.size() > kMaxConnections) {
    diagnostics.Error(list.position, "more than the limit of 1000 connections");
  }
  std::vector<Connection> connections;
  for (const Node& item : list.items) connections.push_back(ReadConnection(item, diagnostics));
  return connections;
}

void CheckVersion(const Node& node, Diagnostics& diagnostics) {
  if (node.Integer() < 1) {
    diagnostics.Error(node.position, "the version must be a whole number from 1");
  } else if (node.Integer() > kFormatVersion) {
    diagnostics.Error(node.position, "the file has format version ", node.Integer(),
                      ", and this uc reads up to ", kFormatVersion, "; upgrade uc");
  }
}

absl::StatusOr<Config> ParseConfig(const std::string& path, std::string text) {
  Diagnostics diagnostics;
  const std::vector<Node> documents =
      compose::ReadYaml(diagnostics.AddSource(path, std::move(text)), diagnostics);
  if (documents.empty()) return Config();
  if (documents.size() > 1) {
    diagnostics.Error(documents[1].position, "the file holds more than one YAML document");
  }
  const Node& root = documents.front();
  // The version is checked before the other keys, because a newer format may have more of them.
  if (const Node* version = root.Find("version")) CheckVersion(*version, diagnostics);
  UC_RETURN_IF_ERROR(diagnostics.Errors());

  for (const auto& [key, value] : Expect(Node::Kind::kMap, root, diagnostics).entries) {
    if (key != "version" && key != "current_context" && key != "contexts") {
      ReportUnknownConfigKey(key, value, diagnostics);
    }
  }
  Config config;
  config.current_context =
      Expect(Node::Kind::kScalar, root.At("current_context"), diagnostics).text;
  const Node& contexts = Expect(Node::Kind::kMap, root.At("contexts"), diagnostics);
  if (contexts.entries.size() > kMaxContexts) {
    diagnostics.Error(contexts.position, "more than the limit of 1000 contexts");
  }
  for (const auto& [name, context] : contexts.entries) {
    config.contexts[name] = ReadContext(context, diagnostics);
  }
  UC_RETURN_IF_ERROR(diagnostics.Errors());
  return config;
}

absl::StatusOr<std::string> FormatConfig(const Config& config) {
  nlohmann::ordered_json root = {{"version", kFormatVersion},
                                 {"current_context", config.current_context},
                                 {"contexts", nlohmann::ordered_json::object()}};
  for (const auto& [name, connections] : config.contexts) {
    auto& list = root["contexts"][name]["connections"] = nlohmann::ordered_json::array();
    for (const Connection& connection : connections) {
      auto& item = list.emplace_back();
      if (!connection.ssh.empty()) item["ssh"] = connection.ssh;
      if (!connection.unix_socket.empty()) item["unix"] = connection.unix_socket;
      if (!connection.ssh_key_file.empty()) item["ssh_key_file"] = connection.ssh_key_file;
      if (!connection.machine_id.empty()) item["machine_id"] = connection.machine_id;
    }
  }
  return compose::WriteYaml(root);
}

}  // namespace

absl::StatusOr<Config> LoadConfig(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadTextFile(path, kMaxFileBytes);
  if (absl::IsNotFound(text.status())) return Config();
  UC_RETURN_IF_ERROR(text.status());
  return ParseConfig(path, *text);
}

absl::Status UpdateConfig(const std::string& path,
                          const std::function<absl::Status(Config&)>& change) {
  // If the file is a link, as in a folder of dotfiles, it stays one.
  std::error_code error;
  std::filesystem::path file = std::filesystem::absolute(path, error);
  if (!error) file = std::filesystem::weakly_canonical(file, error);
  if (error) return absl::ErrnoToStatus(error.value(), path);

  // The lock is on the folder, because the file is replaced.
  const std::string folder = file.parent_path();
  UC_RETURN_IF_ERROR(MakeFolders(folder));
  const Fd lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock.valid() || flock(lock.get(), LOCK_EX) != 0) return ErrnoError(folder);

  UC_ASSIGN_OR_RETURN(Config config, LoadConfig(path));
  UC_RETURN_IF_ERROR(change(config));
  UC_ASSIGN_OR_RETURN(const std::string text, Annotate(FormatConfig(config), path));
  return WriteFileAtomically(file, text);
}

absl::Status ValidateContextName(absl::string_view name) {
  const bool plain = std::ranges::all_of(
      name, [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_'; });
  if (plain && !name.empty() && name.front() != '-') return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("invalid context name ", QuoteInput(name),
                   ": use letters, digits, dots, dashes and underscores"));
}

absl::StatusOr<std::vector<Connection>> FindContext(const Config& config, const std::string& name) {
  if (const auto context = config.contexts.find(name); context != config.contexts.end()) {
    return context->second;
  }
  const std::string known =
      absl::StrJoin(config.contexts, ", ",
                    [](std::string* out, const auto& context) { out->append(context.first); });
  return absl::NotFoundError(absl::StrCat("there is no context ", QuoteInput(name),
                                          known.empty() ? "" : "; the contexts are ", known));
}

}  // namespace uc
