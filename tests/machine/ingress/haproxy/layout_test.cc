#include "machine/ingress/haproxy/layout.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "machine/ingress/haproxy/commands.h"
#include "machine/ingress/haproxy/syntax.h"
#include "tests/machine/ingress/haproxy/haproxy_fixture.h"

namespace uc::testing {
namespace {

// The maps and the enabled servers of a worker, as commands change them.
struct WorkerModel {
  explicit WorkerModel(const haproxy::Layout& layout) : maps(layout.maps) {
    for (const auto& [key, group] : layout.groups) {
      for (size_t index = 0; index < group.servers.size(); ++index) {
        if (group.servers[index].state == haproxy::Server::kEnabled)
          enabled.insert(absl::StrCat(group.name, "/", index + 1));
      }
    }
  }

  void Run(const std::string& command) {
    const std::vector<std::string> words = absl::StrSplit(command, ' ');
    if (words[1] == "map") {
      std::map<std::string, std::string>& map = maps.at(words[2].substr(1));
      ASSERT_EQ(map.erase(words[3]), words[0] == "add" ? 0 : 1) << command;
      if (words[0] != "del") map[words[3]] = words[4];
    } else if (words[2].find(':') == std::string::npos && words[3] == "state") {
      ASSERT_EQ(enabled.erase(words[2]), words[4] == "ready" ? 0 : 1) << command;
      if (words[4] == "ready") enabled.insert(words[2]);
    }
  }

  // Expects that every turn of every route leads to an enabled server.
  void ExpectNoDanglingEntry() const {
    for (const auto& [key, value] : maps.at(haproxy::kRoutesMap)) {
      const std::vector<std::string> route = absl::StrSplit(value, '|');
      ASSERT_TRUE(maps.at(haproxy::kRouteIdsMap).contains(route[1]));
      const std::vector<std::string> pool =
          absl::StrSplit(maps.at(haproxy::kPoolsMap).at(route[0]), '|');
      for (int turn = 0; turn < std::stoi(pool[1]); ++turn) {
        const std::string& server =
            maps.at(haproxy::kTurnsMap).at(absl::StrCat(route[0], "|", turn));
        ASSERT_TRUE(enabled.contains(absl::StrCat(pool[0], "/", server)));
      }
    }
  }

  std::set<std::string> RoutesWithServers() const {
    std::set<std::string> served;
    for (const auto& [key, value] : maps.at(haproxy::kRoutesMap)) {
      const std::string& pool = maps.at(haproxy::kPoolsMap).at(value.substr(0, value.find('|')));
      if (pool.find("|0|") == std::string::npos) served.insert(key);
    }
    return served;
  }

  haproxy::Maps maps;
  std::set<std::string> enabled;
};

haproxy::DesiredState AnyDesiredState(std::mt19937& random) {
  haproxy::DesiredState desired;
  for (int route = 0; route < 4; ++route) {
    const std::string pool = absl::StrCat("pool", random() % 4);
    desired.routes[Http(absl::StrCat("site", random() % 3), random() % 2 == 0 ? "" : "/a")] = {
        pool};
    desired.pools[pool].servers.clear();
    for (uint32_t number = 1; number <= 3; ++number) {
      if (random() % 2 == 0) desired.pools[pool].servers.push_back(Replica(number));
    }
  }
  return desired;
}

TEST(HaproxyCommands, ReachTheNewLayoutAndNeverLeaveARouteWithoutItsServers) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    haproxy::Layout layout = haproxy::FreshLayout(AnyDesiredState(random));
    WorkerModel worker(layout);
    for (int step = 0; step < 10; ++step) {
      const haproxy::AdjustedLayout next = haproxy::AdjustLayout(layout, AnyDesiredState(random));
      ASSERT_TRUE(next.complete);
      std::set<std::string> lasting = WorkerModel(next.layout).RoutesWithServers();
      std::erase_if(lasting, [had = worker.RoutesWithServers()](const std::string& route) {
        return !had.contains(route);
      });
      for (const haproxy::Command& command : haproxy::CommandsBetween(layout, next.layout, "")) {
        worker.Run(command.text);
        worker.ExpectNoDanglingEntry();
        ASSERT_TRUE(std::ranges::includes(worker.RoutesWithServers(), lasting)) << command.text;
      }
      layout = next.layout;
      ASSERT_EQ(worker.maps, layout.maps);
      ASSERT_EQ(worker.enabled, WorkerModel(layout).enabled);
    }
  }
}

TEST(HaproxyLayout, OnlyAFreeServerIsGivenAnotherAddress) {
  haproxy::DesiredState desired;
  desired.pools["app"].servers = {Replica(1)};
  haproxy::Layout layout = haproxy::FreshLayout(desired);
  const auto move_to = [&](uint32_t number) {
    desired.pools["app"].servers = {Replica(number)};
    layout = haproxy::AdjustLayout(layout, desired).layout;
    return layout.groups["app"].servers;
  };
  using Servers = std::vector<haproxy::Server>;
  constexpr auto kDraining = haproxy::Server::kDraining;
  EXPECT_EQ(move_to(2), (Servers{{Replica(1), kDraining}, {Replica(2)}}));
  layout.groups["app"].servers[0].state = haproxy::Server::kFree;
  EXPECT_EQ(move_to(3), (Servers{{Replica(3)}, {Replica(2), kDraining}}));
  EXPECT_EQ(move_to(2), (Servers{{Replica(3), kDraining}, {Replica(2)}}));
}

TEST(HaproxyLayout, ARouteThatIsNotPlainTextIsLeftOut) {
  haproxy::DesiredState desired;
  for (const char* text : {"a b", "a\nb", "a;b", "a|b", "a\\b", "#a"})
    desired.routes[Http(text)] = desired.routes[Http("app.test", text)] = {"app"};
  EXPECT_TRUE(haproxy::FreshLayout(desired).maps.at(haproxy::kRoutesMap).empty());
}

}  // namespace
}  // namespace uc::testing
