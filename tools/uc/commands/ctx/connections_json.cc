#include "tools/uc/commands/ctx/connections_json.h"

namespace uc::cli {

Json ConnectionsJson(const std::vector<Connection>& connections) {
  return ArrayOf(connections, [](const Connection& connection) {
    return Json{{"address", connection.ToString()},
                {"ssh_key_file", connection.ssh_key_file},
                {"machine_id", connection.machine_id}};
  });
}

}  // namespace uc::cli
