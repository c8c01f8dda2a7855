// uc-lab-load generates traffic for the end-to-end tests. See docs/development/testing.md.
#include <iostream>
#include <latch>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/threads.h"
#include "tools/uc-lab/load/senders.h"

namespace uc::load {
namespace {

constexpr char kUsage[] = R"(usage: uc-lab-load HOSTNAME RATE WEBSOCKET_HOSTNAME ADDRESS...

Sends RATE requests a second for HOSTNAME, shared among the addresses, until its input ends. Unless
WEBSOCKET_HOSTNAME is empty, it also holds a WebSocket through each address. It prints the counts as
a line of JSON: once every sender has had an answer, for each line of input, and at the end.
)";

// Counts the answers and lists the failures of all senders. Thread-safe.
class Counters {
 public:
  void Add(const std::string& address, const std::string& kind,
           const absl::StatusOr<std::string>& version) {
    constexpr size_t kMaxListed = 1000;
    const absl::MutexLock lock(&mutex_);
    const bool request = kind != "WebSocket";
    if (request) ++sent_;
    if (version.ok()) {
      ++answered_[address][kind];
      if (request) ++versions_[*version];
    } else if (failures_.size() < kMaxListed || !request) {
      failures_.push_back(
          absl::StrCat(absl::FormatTime("%H:%M:%E3S ", absl::Now(), absl::UTCTimeZone()), kind,
                       " via ", address, ": ", version.status().message()));
    }
  }

  void Print() {
    const absl::MutexLock lock(&mutex_);
    const nlohmann::json counts = {
        {"sent", sent_}, {"failures", failures_}, {"versions", versions_}, {"answered", answered_}};
    std::cout << counts.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) << std::endl;
  }

 private:
  absl::Mutex mutex_;
  size_t sent_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<std::string> failures_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, size_t> versions_ ABSL_GUARDED_BY(mutex_);
  // The number of answers, by address and then by kind of request.
  std::map<std::string, std::map<std::string, size_t>> answered_ ABSL_GUARDED_BY(mutex_);
};

struct Job {
  decltype(&SendRequests) run;
  Sender sender;
};

std::vector<Job> JobsFor(const std::vector<std::string>& addresses, const std::string& hostname,
                         uint32_t rate, const std::string& websocket_hostname) {
  // The number of quick senders for each address. One of them opens a new connection for every
  // request.
  constexpr int kQuickSenders = 6;
  const absl::Duration interval = absl::Seconds(kQuickSenders * addresses.size()) / rate;
  std::vector<Job> jobs;
  for (const std::string& address : addresses) {
    for (int i = 0; i < kQuickSenders; ++i) {
      jobs.push_back({SendRequests, {address, hostname, interval, /*keep_alive=*/i > 0}});
    }
    for (const int delay : {170, 400}) {
      const absl::Duration slow = absl::Milliseconds(delay);
      jobs.push_back({SendRequests, {address, hostname, slow, /*keep_alive=*/true, slow}});
    }
    if (websocket_hostname.empty()) continue;
    jobs.push_back({HoldWebSocket, {address, websocket_hostname, absl::Milliseconds(200)}});
  }
  return jobs;
}

void Run(const std::vector<Job>& jobs) {
  Counters counters;
  std::latch begun(static_cast<ptrdiff_t>(jobs.size()));
  Cancellation stopping;
  TaskGroup senders;
  for (const Job& job : jobs) {
    senders.Run([&](const Cancellation& /*unused*/) {
      bool first = true;
      const auto report = [&](const std::string& kind, const absl::StatusOr<std::string>& version) {
        counters.Add(job.sender.address, kind, version);
        if (std::exchange(first, false)) begun.count_down();
      };
      job.run(job.sender, report, stopping);
    });
  }
  begun.wait();
  counters.Print();
  for (std::string line; std::getline(std::cin, line);) counters.Print();
  stopping.Cancel();
  senders.Wait();
  counters.Print();
}

}  // namespace
}  // namespace uc::load

int main(int argc, char** argv) {
  uint32_t rate = 0;
  if (argc < 5 || !absl::SimpleAtoi(argv[2], &rate) || rate == 0) {
    std::cerr << uc::load::kUsage;
    return 2;
  }
  uc::load::Run(uc::load::JobsFor({argv + 4, argv + argc}, argv[1], rate, argv[3]));
  return 0;
}
