#include "machine/operations/lifecycle/maintenance_page.h"

#include "google/protobuf/text_format.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/peers/fakes/fake_peers.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

// The project "shop" has the service web, with a site, and db. Both machines run the ingress.
class MaintenancePageTest : public ::testing::Test {
 protected:
  MaintenancePageTest() {
    AddService("shop", "web", /*site=*/true);
    AddService("shop", "db", /*site=*/false);
    for (v1::Machine& machine : cluster_.View().ActiveMachines()) {
      machine.set_ingress(true);
      cluster_.Put(store::keys::kMachines + machine.id(), machine);
    }
  }

  void AddService(const std::string& project, const std::string& service, bool site) {
    v1::ServiceSpec spec;
    if (site) spec.add_ports()->set_protocol(v1::PortSpec::PROTOCOL_HTTP);
    cluster_.Put(store::keys::kSpecs + store::keys::SpecId(project, 1, service), spec);
    v1::ProjectRecord head = cluster_.View().projects.Get(project);
    (*head.mutable_services())[service] = 1;
    cluster_.Put(store::keys::kProjects + project, head);
  }

  absl::StatusOr<v1::SetMaintenancePageResponse> Set(const std::string& text) {
    v1::SetMaintenancePageRequest request;
    UC_CHECK(google::protobuf::TextFormat::ParseFromString(text, &request));
    return lifecycle::SetMaintenancePage(*cluster_.mirror, peers_, request,
                                         absl::FromUnixSeconds(++seconds_), Cancellation::Never());
  }

  FakeCluster cluster_{2};
  FakePeers peers_;
  int seconds_ = 0;
};

TEST_F(MaintenancePageTest, IsTurnedOnReplacedAndTurnedOff) {
  EXPECT_TRUE(Set("service: 'web' page {}").value().changed());
  EXPECT_FALSE(Set("service: 'web' page {}").value().changed());
  EXPECT_TRUE(Set("service: 'web' page { html: 'soon' }").value().changed());
  EXPECT_EQ(cluster_.View().maintenance_pages.Get("shop/web").ShortDebugString(),
            R"(html: "soon" since { seconds: 1 })");
  EXPECT_TRUE(Set("service: 'web'").value().changed());
  EXPECT_FALSE(Set("service: 'web'").value().changed());
  EXPECT_TRUE(cluster_.View().maintenance_pages.rows.empty());
}

TEST_F(MaintenancePageTest, EachMachineConfirmsTheWriteOrIsNamed) {
  peers_.Kill("id-m2");
  ASSERT_OK_AND_ASSIGN(const auto response, Set("service: 'web' page {}"));
  EXPECT_THAT(response.warnings(),
              ::testing::ElementsAre(::testing::StartsWith("m2 has not confirmed it")));
  EXPECT_GE(peers_.commands().at(0).store_revision(),
            cluster_.View().maintenance_pages.ModRevision("shop/web"));
}

TEST_F(MaintenancePageTest, RefusesWhatItCannotShow) {
  AddService("blog", "web", /*site=*/true);
  const std::string web = "project: 'shop' service: 'web' ";
  const std::pair<std::string, std::string> cases[] = {
      {"service: 'web' page {}", "name the project"},
      {"service: 'api' page {}", "has no committed service"},
      {"service: 'db' page {}", "has no HTTP(S) site"},
      {web + "page { allow: 'office' }", "is not an IP address"},
      {web + "page { html: '" + std::string((256 << 10) + 1, 'a') + "' }", "256 KiB"}};
  for (const auto& [request, error] : cases)
    EXPECT_THAT(std::string(Set(request).status().message()), ::testing::HasSubstr(error));
  EXPECT_TRUE(cluster_.View().maintenance_pages.rows.empty());
}

}  // namespace
}  // namespace uc::testing
