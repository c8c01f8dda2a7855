#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/status.h"
#include "client/connection.h"

namespace uc::testing {

// The scripted answer to one call. Its messages are in Protobuf's text format.
struct Reply {
  // Sends the messages, and succeeds. The default suits a unary call whose response is not read.
  static Reply Of(std::vector<std::string> messages = {""}) { return {std::move(messages)}; }

  // Sends the messages, and then fails.
  static Reply Error(absl::Status status, std::vector<std::string> messages = {}) {
    return {std::move(messages), std::move(status)};
  }

  // Sends the messages, and then stays silent until the daemon stops.
  static Reply Hang(std::vector<std::string> messages) {
    return {.messages = std::move(messages), .hangs = true};
  }

  std::vector<std::string> messages;
  absl::Status status;
  bool hangs = false;
};

// A socket in front of a uc::testing::Cluster. It records each request and passes it on, unless the
// test has scripted the call: one that the cluster does not serve, or a fault. Calls are named as
// in the .proto files, such as "Deploy". The class is thread-safe.
class ScriptedDaemon {
 public:
  // Without `cluster`, the machine is in no cluster, and refuses each call that has no script.
  explicit ScriptedDaemon(std::string socket, const Connection& cluster = {});
  ~ScriptedDaemon();

  Connection connection() const { return {.unix_socket = socket_}; }

  // Closes the socket and every connection.
  void Stop();

  // Adds a reply that is used once. Such replies go first, in the order in which they were added.
  void Once(const std::string& call, Reply reply);

  // Answers every other request with `reply`.
  void Always(const std::string& call, const Reply& reply);

  // Answers every other request with what `answer` makes of it.
  template <typename Request>
  void Always(const std::string& call, std::function<Reply(const Request&)> answer) {
    const absl::MutexLock lock(&mutex_);
    calls_[call].always = [answer](const std::string& bytes) {
      return answer(Parse<Request>(bytes));
    };
  }

  // Forgets the call's script and its recorded requests.
  void Reset(const std::string& call);

  // Returns the requests so far, oldest first.
  template <typename Request>
  std::vector<Request> Requests(const std::string& call) {
    const absl::MutexLock lock(&mutex_);
    std::vector<Request> requests;
    for (const std::string& bytes : calls_[call].requests)
      requests.push_back(Parse<Request>(bytes));
    return requests;
  }

  size_t Count(const std::string& call);

 private:
  class Server;

  struct Call {
    std::deque<Reply> once;
    std::function<Reply(const std::string&)> always;
    std::vector<std::string> requests;
  };

  template <typename Request>
  static Request Parse(const std::string& bytes) {
    Request request;
    UC_CHECK(request.ParseFromString(bytes));
    return request;
  }

  const std::string socket_;
  absl::Mutex mutex_;
  std::map<std::string, Call> calls_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<Server> server_;
};

}  // namespace uc::testing
