#include "machine/ingress/haproxy/runtime_api.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/sockets.h"
#include "base/status.h"
#include "machine/host/process/sockets.h"
#include "machine/ingress/haproxy/syntax.h"

namespace uc::haproxy {
namespace {

constexpr timeval kSilenceTimeout = {.tv_sec = 2};

int64_t NumberIn(absl::string_view text) {
  int64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? number : 0;
}

// A reply in the form of a table, whose first line names the columns after a "# ".
class ReplyTable {
 public:
  using Row = std::vector<absl::string_view>;

  ReplyTable(absl::string_view reply, char separator) {
    if (!absl::ConsumePrefix(&reply, "# ")) return;
    for (const absl::string_view line : absl::StrSplit(reply, '\n', absl::SkipEmpty()))
      rows_.push_back(absl::StrSplit(line, separator));
    if (rows_.empty()) return;
    for (const absl::string_view name : rows_.front()) columns_.emplace(name, columns_.size());
    rows_.erase(rows_.begin());
  }

  bool valid() const { return !columns_.empty(); }
  const std::vector<Row>& rows() const { return rows_; }

  absl::string_view Cell(const Row& row, absl::string_view column) const {
    const auto found = columns_.find(column);
    return found == columns_.end() || found->second >= row.size() ? "" : row[found->second];
  }

 private:
  std::multimap<absl::string_view, size_t> columns_;
  std::vector<Row> rows_;
};

absl::Status UnexpectedReply(absl::string_view command, absl::string_view reply) {
  // Only the command's first line is quoted, because its payload may be a key.
  return absl::InternalError(
      absl::StrCat("HAProxy answers \"", command.substr(0, command.find('\n')),
                   "\" with: ", absl::StripAsciiWhitespace(reply).substr(0, 300)));
}

}  // namespace

absl::Status RuntimeApi::Run(const Command& command) const {
  UC_ASSIGN_OR_RETURN(const std::string reply, Send(kAdminSocket, command.text));
  const bool success = command.success.empty() ? absl::StripAsciiWhitespace(reply).empty()
                                               : absl::StrContains(reply, command.success);
  return success ? absl::OkStatus() : UnexpectedReply(command.text, reply);
}

absl::StatusOr<Processes> RuntimeApi::ListProcesses() const {
  UC_ASSIGN_OR_RETURN(const std::string reply, Send(kMasterSocket, "show proc"));
  Processes processes;
  bool old = false;
  for (const absl::string_view line : absl::StrSplit(reply, '\n')) {
    old = old || absl::StartsWith(line, "# old");
    const std::vector<absl::string_view> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (words.size() < 3) continue;
    const auto pid = static_cast<pid_t>(NumberIn(words[0]));
    if (words[1] == "master") {
      processes.reloads = static_cast<int>(NumberIn(words[2]));
      processes.reload_failed = !absl::StrContains(line, "[failed: 0]");
    } else if (words[1] == "worker" && old) {
      processes.old_workers.push_back(pid);
    } else if (words[1] == "worker") {
      processes.worker = pid;
    }
  }
  if (processes.worker == 0) return UnexpectedReply("show proc", reply);
  return processes;
}

absl::Status RuntimeApi::Ping() const {
  UC_ASSIGN_OR_RETURN(const std::string reply, Send(kMasterSocket, "@1 show info"));
  return absl::StrContains(reply, "Uptime") ? absl::OkStatus()
                                            : UnexpectedReply("show info", reply);
}

absl::StatusOr<bool> RuntimeApi::IsStopping(pid_t worker) const {
  UC_ASSIGN_OR_RETURN(const std::string reply,
                      Send(kMasterSocket, absl::StrCat("@!", worker, " show info")));
  return !absl::StrContains(reply, "Stopping: 0");
}

absl::StatusOr<std::vector<ServerConnections>> RuntimeApi::ListConnections(pid_t old_worker) const {
  constexpr char kCommand[] = "show servers conn";
  UC_ASSIGN_OR_RETURN(const std::string reply,
                      old_worker == 0
                          ? Send(kAdminSocket, kCommand)
                          : Send(kMasterSocket, absl::StrCat("@!", old_worker, " ", kCommand)));
  const ReplyTable table(reply, ' ');
  if (!table.valid()) return UnexpectedReply(kCommand, reply);
  std::vector<ServerConnections> servers;
  for (const ReplyTable::Row& row : table.rows()) {
    const absl::string_view text = table.Cell(row, "addr");
    if (text == "-") continue;
    const absl::StatusOr<Ipv4Address> address = Ipv4Address::Parse(text);
    if (!address.ok()) continue;
    const std::pair<std::string, std::string> names = absl::StrSplit(row.front(), '/');
    servers.push_back({names.first, names.second, *address,
                       static_cast<int>(NumberIn(table.Cell(row, "used_cur"))),
                       static_cast<int>(NumberIn(table.Cell(row, "idle_cur")))});
  }
  return servers;
}

absl::StatusOr<std::map<std::string, Counters>> RuntimeApi::ReadCounters() const {
  constexpr char kCommand[] = "show stat -1 2 -1";
  UC_ASSIGN_OR_RETURN(const std::string reply, Send(kAdminSocket, kCommand));
  const ReplyTable table(reply, ',');
  if (!table.valid()) return UnexpectedReply(kCommand, reply);
  std::map<std::string, Counters> backends;
  for (const ReplyTable::Row& row : table.rows()) {
    Counters& counters = backends[std::string(row.front())];
    for (uint32_t kind = 1; kind <= 5; ++kind)
      counters.responses[kind] = NumberIn(table.Cell(row, absl::StrCat("hrsp_", kind, "xx")));
    counters.open = NumberIn(table.Cell(row, "scur"));
    for (const char* phase : {"qtime", "ctime", "rtime"})
      counters.latency += absl::Milliseconds(NumberIn(table.Cell(row, phase)));
  }
  return backends;
}

absl::StatusOr<std::string> RuntimeApi::Send(const char* socket_name,
                                             const std::string& command) const {
  UC_ASSIGN_OR_RETURN(const process::SocketAddress address,
                      process::SocketAddress::Unix(absl::StrCat(folder_, "/", socket_name)));
  const Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(connection.get(), SOL_SOCKET, option, &kSilenceTimeout, sizeof(kSilenceTimeout));
  const auto silent = [] { return absl::UnavailableError("HAProxy does not respond"); };
  if (connect(connection.get(), address.get(), address.size()) != 0 ||
      !SendAll(connection, command + "\n").ok()) {
    return silent();
  }
  // The master keeps a connection open until the client has ended its side.
  if (absl::string_view(socket_name) == kMasterSocket) shutdown(connection.get(), SHUT_WR);
  std::string reply;
  std::array<char, 16384> buffer;
  while (true) {
    const ssize_t count = recv(connection.get(), buffer.data(), buffer.size(), 0);
    if (count == 0) return reply;
    if (count > 0) {
      reply.append(buffer.data(), count);
    } else if (errno != EINTR) {
      return silent();
    }
  }
}

}  // namespace uc::haproxy
