#include "client/contexts.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status.h"

namespace uc {

void PutConnection(std::vector<Connection>& connections, Connection connection,
                   const std::string& machine_id) {
  connection.machine_id = machine_id;
  const auto old = std::find_if(
      connections.begin(), connections.end(),
      [&](const Connection& other) { return other.ToString() == connection.ToString(); });
  if (old == connections.end()) {
    connections.push_back(std::move(connection));
    return;
  }
  if (connection.ssh_key_file.empty()) connection.ssh_key_file = old->ssh_key_file;
  *old = std::move(connection);
}

std::string FreeContextName(const Config& config) {
  std::string name = "default";
  for (int n = 1; config.contexts.contains(name); ++n) name = absl::StrCat("default-", n);
  return name;
}

absl::Status ForgetConnections(const std::string& config_path, const std::string& machine_id) {
  if (!PathExists(config_path)) return absl::OkStatus();
  return UpdateConfig(config_path, [&](Config& config) {
    for (auto context = config.contexts.begin(); context != config.contexts.end();) {
      const size_t dropped = std::erase_if(
          context->second, [&](const Connection& one) { return one.machine_id == machine_id; });
      const bool emptied = dropped > 0 && context->second.empty();
      if (emptied && context->first == config.current_context) config.current_context.clear();
      context = emptied ? config.contexts.erase(context) : std::next(context);
    }
    return absl::OkStatus();
  });
}

}  // namespace uc
