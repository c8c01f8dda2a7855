#include "client/config.h"

#include <fcntl.h>
#include <sys/file.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/status.h"
#include "resolver/quote.h"

namespace uc {
namespace {

constexpr int kFormatVersion = 1;
constexpr size_t kMaxFileBytes = 1 << 20;
constexpr size_t kMaxContexts = 1000;
constexpr size_t kMaxConnections = 1000;

// Faults in the file travel as yaml-cpp's own do, up to LoadConfig.
[[noreturn]] void Refuse(const YAML::Node& node, absl::string_view message) {
  throw YAML::Exception(node.Mark(), std::string(message));
}

[[noreturn]] void RefuseKey(const YAML::Node& key) {
  Refuse(key, absl::StrCat("unknown key ", QuoteInput(key.Scalar())));
}

std::string TextOf(const YAML::Node& node) {
  if (node.IsNull()) return "";
  if (!node.IsScalar()) Refuse(node, "expected text");
  return node.Scalar();
}

void CheckMapping(const YAML::Node& node) {
  if (node.IsNull()) return;
  if (!node.IsMap()) Refuse(node, "expected keys with values");
  std::set<std::string> keys;
  for (const auto& entry : node) {
    if (!keys.insert(TextOf(entry.first)).second) {
      Refuse(entry.first, absl::StrCat("the key ", QuoteInput(entry.first.Scalar()), " repeats"));
    }
  }
}

Connection ReadConnection(const YAML::Node& node) {
  CheckMapping(node);
  std::vector<std::string> addresses;
  Connection extras;
  for (const auto& entry : node) {
    const std::string key = TextOf(entry.first);
    const std::string value = TextOf(entry.second);
    if (key == "ssh" || key == "ssh_go") {
      addresses.push_back(value);
    } else if (key == "unix" || key == "tcp") {
      addresses.push_back(absl::StrCat(key, "://", value));
    } else if (key == "ssh_key_file") {
      extras.ssh_key_file = value;
    } else if (key == "machine_id") {
      extras.machine_id = value;
    } else {
      RefuseKey(entry.first);
    }
  }
  if (addresses.size() != 1) Refuse(node, "a connection has exactly one of `ssh` and `unix`");
  absl::StatusOr<Connection> connection = Connection::Parse(addresses.front());
  if (!connection.ok()) Refuse(node, connection.status().message());
  connection->ssh_key_file = extras.ssh_key_file;
  connection->machine_id = extras.machine_id;
  return *connection;
}

std::vector<Connection> ReadContext(const YAML::Node& node) {
  CheckMapping(node);
  std::vector<Connection> connections;
  for (const auto& entry : node) {
    if (TextOf(entry.first) != "connections") RefuseKey(entry.first);
    const YAML::Node& list = entry.second;
    if (!list.IsSequence() && !list.IsNull()) Refuse(list, "expected a list of connections");
    if (list.size() > kMaxConnections) Refuse(list, "more than the limit of 1000 connections");
    for (const YAML::Node& item : list) connections.push_back(ReadConnection(item));
  }
  return connections;
}

// Comes before the other keys, which a newer format may have more of.
void CheckVersion(const YAML::Node& root) {
  if (!root.IsMap() || !root["version"]) return;
  const YAML::Node node = root["version"];
  int version = 0;
  if (!absl::SimpleAtoi(TextOf(node), &version) || version < 1) {
    Refuse(node, "the version must be a whole number from 1");
  }
  if (version > kFormatVersion) {
    Refuse(node, absl::StrCat("the file has format version ", version, ", and this uc reads up to ",
                              kFormatVersion, "; upgrade uc"));
  }
}

Config ReadConfig(const std::string& text) {
  const std::vector<YAML::Node> documents = YAML::LoadAll(text);
  if (documents.empty()) return {};
  if (documents.size() > 1) Refuse(documents[1], "the file holds more than one YAML document");
  const YAML::Node& root = documents.front();
  CheckMapping(root);
  CheckVersion(root);
  Config config;
  for (const auto& entry : root) {
    const std::string key = TextOf(entry.first);
    if (key == "current_context") {
      config.current_context = TextOf(entry.second);
    } else if (key == "contexts") {
      CheckMapping(entry.second);
      if (entry.second.size() > kMaxContexts) {
        Refuse(entry.second, "more than the limit of 1000 contexts");
      }
      for (const auto& context : entry.second) {
        config.contexts[TextOf(context.first)] = ReadContext(context.second);
      }
    } else if (key != "version") {
      RefuseKey(entry.first);
    }
  }
  return config;
}

std::string FormatConfig(const Config& config) {
  YAML::Node root;
  root["version"] = kFormatVersion;
  root["current_context"] = config.current_context;
  root["contexts"] = YAML::Node(YAML::NodeType::Map);
  for (const auto& [name, connections] : config.contexts) {
    YAML::Node list(YAML::NodeType::Sequence);
    for (const Connection& connection : connections) {
      YAML::Node item;
      if (!connection.ssh.empty()) item["ssh"] = connection.ssh;
      if (!connection.unix_socket.empty()) item["unix"] = connection.unix_socket;
      if (!connection.ssh_key_file.empty()) item["ssh_key_file"] = connection.ssh_key_file;
      if (!connection.machine_id.empty()) item["machine_id"] = connection.machine_id;
      list.push_back(item);
    }
    root["contexts"][name]["connections"] = list;
  }
  return YAML::Dump(root) + "\n";
}

}  // namespace

absl::StatusOr<Config> LoadConfig(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFile(path, kMaxFileBytes);
  if (absl::IsNotFound(text.status())) return Config();
  UC_RETURN_IF_ERROR(text.status());
  try {
    return ReadConfig(*text);
  } catch (const YAML::Exception& error) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ":", std::max(error.mark.line, 0) + 1, ": ", error.msg));
  }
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
  return WriteFileAtomically(file, FormatConfig(config));
}

absl::Status ValidateContextName(absl::string_view name) {
  const bool plain = std::all_of(name.begin(), name.end(), [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  });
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
