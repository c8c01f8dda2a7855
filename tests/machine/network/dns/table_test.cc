#include "machine/network/dns/table.h"

#include <unistd.h>

#include <filesystem>
#include <random>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "machine/network/dns/table_file.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

dns::Table TableOf(const routes::RoutingTable& routes) {
  return {std::make_shared<routes::RoutingTable>(routes)};
}

// Makes one random change to a part of the routes that the zones use.
void ChangeAtRandom(routes::RoutingTable& routes, std::mt19937& random) {
  const std::string project = absl::StrCat("p", random() % 4);
  const std::string name = absl::StrCat("s", random() % 4);
  const Ipv4Address address = {static_cast<uint32_t>(random() % 8)};
  const std::vector<std::function<void()>> changes = {
      [&] {
        routes.names[project][name].push_back({address, "id", "m1"});
      },
      [&] { routes.names[project][name].clear(); },
      [&] { routes.names[project].erase(name); },
      [&] { routes.names.erase(project); },
      [&] {
        routes.named_services[{project, name}].push_back(
            {{address}, random() % 2 == 0, {name}, {{random() % 3, address}}, random() % 2 == 0});
      },
      [&] {
        routes.named_services.erase({project, name});
      },
      [&] { routes.networks[address].insert(name); },
      [&] { routes.networks[address].clear(); },
      [&] { routes.networks.erase(address); },
      [&] { routes.local_projects[address] = project; },
      [&] { routes.local_projects.clear(); },
      [&] { routes.own_name_servers = {address}; },
      [&] { routes.internal = {address}; },
      [&] { routes.external_links[address][name] = project; },
      [&] { routes.external_links.clear(); },
      [&] {
        routes.snippet_backends[{project, name}].push_back({address, 80});
      },
      [&] { routes.snippet_backends.clear(); },
  };
  changes[random() % changes.size()]();
}

class TableFileTest : public ::testing::Test {
 protected:
  size_t FileSize() const { return std::filesystem::file_size(path_); }

  testing::ScratchFolder folder_;
  const std::string path_ = folder_.path() + "/table";
  dns::TableWriter writer_{path_};
  dns::TableReader reader_{path_};
  routes::RoutingTable routes_;
};

TEST_F(TableFileTest, ReadersFollowRandomChangesAndTheFileStaysSmall) {
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    ChangeAtRandom(routes_, random);
    ASSERT_OK(writer_.Write(TableOf(routes_)));
    if (random() % 3 == 0) {
      ASSERT_TRUE(*reader_.Latest()->routes == routes_) << round;
    }
    ASSERT_LT(FileSize(), 128 << 10);
  }
  EXPECT_TRUE(*dns::TableReader(path_).Latest()->routes == routes_);
}

TEST_F(TableFileTest, AChangeCostsOnlyItselfAndOneThatNoZoneUsesCostsNothing) {
  for (uint32_t i = 0; i < 5000; ++i) {
    routes_.names[absl::StrCat("p", i % 100)][absl::StrCat("s", i % 1000)].push_back({{i}});
    routes_.networks[{i}] = {"default"};
  }
  ASSERT_OK(writer_.Write(TableOf(routes_)));
  const size_t whole = FileSize();
  const auto first = reader_.Latest();

  routes_.ports[{.number = 8080}];
  ASSERT_OK(writer_.Write(TableOf(routes_)));
  EXPECT_EQ(FileSize(), whole);
  EXPECT_EQ(reader_.Latest(), first);

  routes_.names["p1"]["s1"].pop_back();
  ASSERT_OK(writer_.Write(TableOf(routes_)));
  EXPECT_LT(FileSize(), whole + 100);
  EXPECT_EQ(reader_.Latest()->routes->names.at("p1").at("s1").size(), 4);
}

TEST_F(TableFileTest, AReaderKeepsItsTableWhileTheFileIsIncompleteOrGone) {
  routes_.names["shop"]["db"];
  ASSERT_OK(writer_.Write(TableOf(routes_)));
  const routes::RoutingTable before = routes_;
  routes_.names["shop"]["web"];
  ASSERT_OK(writer_.Write(TableOf(routes_)));
  ASSERT_EQ(truncate(path_.c_str(), static_cast<off_t>(FileSize()) - 1), 0);
  EXPECT_TRUE(*reader_.Latest()->routes == before);
  ASSERT_OK(RemoveAll(path_));
  EXPECT_TRUE(*reader_.Latest()->routes == before);

  ASSERT_OK(dns::TableWriter(path_).Write(TableOf(routes_)));
  EXPECT_TRUE(*reader_.Latest()->routes == routes_);
}

TEST(DnsTableTest, CarriesTheReleasedCaddyAndRefusesDamage) {
  const dns::Table written = {.released_caddy = {.running = true,
                                                 .sites = {{{true, 443, "shop"}, {{{1}, 80}}}},
                                                 .paused_until = absl::FromUnixSeconds(5)}};
  const std::string update = dns::EncodeUpdate({}, written);
  dns::Table read;
  EXPECT_FALSE(dns::ApplyUpdate(update.substr(0, update.size() - 1), read).ok());
  ASSERT_OK(dns::ApplyUpdate(update, read));
  EXPECT_TRUE(read.released_caddy == written.released_caddy);
}

}  // namespace
}  // namespace uc
