#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "machine/deploy/admission/fixed_addresses.h"
#include "machine/deploy/admission/free_ports.h"
#include "machine/deploy/admission/missing_paths.h"
#include "machine/deploy/admission/ownership.h"
#include "machine/deploy/admission/shared_names.h"
#include "machine/deploy/admission/shared_networks.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Code = absl::StatusCode;

v1::Deployment Parse(const std::string& project, const std::string& text) {
  v1::Deployment deployment;
  UC_CHECK(google::protobuf::TextFormat::ParseFromString(text, &deployment));
  deployment.set_project(project);
  return deployment;
}

class Admission : public ::testing::Test {
 protected:
  // Writes to the view what a committed rollout of the deployment would leave there.
  void Commit(const v1::Deployment& deployment) {
    const std::string& project = deployment.project();
    v1::ProjectRecord& head = view_.projects.rows[project].value;
    head.set_revision(head.revision() + 1);
    admission::RememberCheckout(deployment, head);
    for (const v1::ServiceSpec& spec : deployment.services()) {
      (*head.mutable_services())[spec.name()] = head.revision();
      view_.specs.rows[store::keys::SpecId(project, head.revision(), spec.name())].value = spec;
      for (const v1::Mount& mount : spec.container().mounts()) {
        if (mount.type() != v1::Mount::TYPE_VOLUME) continue;
        v1::VolumeLocation& location =
            view_.volume_locations.rows[store::keys::VolumeLocationId(mount.source(), "m1")].value;
        if (location.project().empty()) location.set_project(project);
      }
    }
    view_.rollouts.rows[store::keys::RevisionId(project, head.revision())].value.set_revision(
        head.revision());
  }

  store::ClusterView view_;
};

TEST_F(Admission, AMissingPathMayNotEmptyWhatAServiceHas) {
  const auto mounting = [](const std::string& digest, const std::string& more = "") {
    return Parse("app", absl::StrCat("services { name: 'web' container { mounts { files { path: "
                                     "'./plugins' digest: '",
                                     digest, "' } } } } ", more));
  };
  const std::string missing = "missing_paths: './plugins' ";
  EXPECT_OK(admission::CheckMissingPaths(view_, mounting("empty", missing)));
  Commit(mounting("empty"));
  EXPECT_OK(admission::CheckMissingPaths(view_, mounting("empty", missing)));
  Commit(mounting("full"));
  EXPECT_THAT(admission::CheckMissingPaths(view_, mounting("empty", missing)),
              StatusIs(Code::kFailedPrecondition, "./plugins does not exist here, but had files"));
  EXPECT_OK(admission::CheckMissingPaths(view_, mounting("empty")));
  EXPECT_OK(admission::CheckMissingPaths(view_, mounting("empty", missing + "if_missing: 'web'")));
}

std::string FixedAt(const std::string& service, const std::string& network,
                    const std::string& address) {
  return absl::StrCat("services { name: '", service, "' networks: '", network,
                      "' attachments { key: '", network, "' value { ipv4_address: '", address,
                      "' } } } ");
}

TEST_F(Admission, AFixedAddressIsOneServicesInAProjectAndOnANetwork) {
  view_.settings.rows[""].value.set_network("10.210.0.0/16");
  Commit(Parse("blog", FixedAt("dns", "edge", "10.77.0.2")));
  Commit(Parse("app", FixedAt("old", "inner", "10.77.0.3")));
  const std::pair<std::string, std::string> cases[] = {
      {FixedAt("dns", "inner", "10.77.0.2"), ""},
      {FixedAt("old", "inner", "10.77.0.3"), ""},
      {FixedAt("dns", "edge", "10.77.0.2"),
       "dns.blog on the network edge\nWrite another, such as `ipv4_address: 10.77.0.4`"},
      {FixedAt("dns", "other", "10.77.0.3"), "uc rm old.app"},
      {FixedAt("dns", "inner", "10.77.0.3") + "whole_project: true remove_orphans: true", ""},
      {FixedAt("a", "inner", "10.77.0.9") + FixedAt("b", "inner", "10.77.0.9"), "that of b.app"},
      {FixedAt("dns", "inner", "10.210.5.53"), "`ipv4_address: 172.30.0.53`"},
  };
  for (const auto& [services, refusal] : cases) {
    const absl::Status status = admission::CheckFixedAddresses(view_, Parse("app", services));
    EXPECT_EQ(status.ok(), refusal.empty()) << services;
    EXPECT_THAT(std::string(status.message()), HasSubstr(refusal));
  }
}

class SharedNames : public Admission {
 protected:
  static std::string OnEdge(const std::string& service, const std::string& more = "") {
    return absl::StrCat("services { name: '", service, "' networks: 'edge' ", more, " } ");
  }

  static std::string Calling(const std::string& variable, const std::string& value) {
    return OnEdge("proxy", absl::StrCat("container { environment { key: '", variable, "' value: '",
                                        value, "' } }"));
  }

  // Returns the refusal or the warnings of a plan that changes each of the services.
  std::string Check(const std::string& project, const std::string& services) {
    const v1::Deployment deployment = Parse(project, services);
    v1::Plan plan;
    plan.add_steps();
    for (const auto& spec : deployment.services()) plan.add_services()->set_service(spec.name());
    const absl::Status status = admission::CheckSharedNames(view_, deployment, plan);
    std::string text = status.ok() ? "" : absl::StrCat("refused: ", status.message());
    for (const v1::Notice& notice : plan.notices()) text += "warning: " + notice.message();
    return text;
  }
};

TEST_F(SharedNames, ASecondHolderMayNotTakeANameFromItsCaller) {
  Commit(Parse("prod", OnEdge("web")));
  EXPECT_EQ(Check("staging", OnEdge("web")), "") << "nobody else is on the network";
  const std::tuple<std::string, std::string, bool> cases[] = {
      {"URL", "http://web", true},
      {"URL", "db://user:pw@web:5432/x", true},
      {"PEERS", "a:1,web:80", true},
      {"DB_HOST", "web", true},
      {"ROLE", "web", false},
      {"URL", "http://web.prod.svc.internal", false},
      {"URL", "db://web:pw@other", false},
      {"IMAGE", "shop/web:1", false},
      {"URL", "http://my-web:80", false},
  };
  for (const auto& [variable, value, refused] : cases) {
    Commit(Parse("front", Calling(variable, value)));
    const std::string answer = Check("staging", OnEdge("web"));
    EXPECT_THAT(answer, ::testing::StartsWith(refused ? "refused" : "warning")) << value;
    EXPECT_THAT(answer, HasSubstr("web.prod.svc.internal"));
  }
  EXPECT_EQ(Check("staging", "services { name: 'web' }"), "") << "it is on another network";
  Commit(Parse("staging", OnEdge("web")));
  EXPECT_EQ(Check("staging", OnEdge("web")), "") << "nothing is new";
  EXPECT_THAT(Check("front", Calling("URL", "http://web")), HasSubstr("prod, staging all have"));
}

TEST_F(SharedNames, AnExternalLinkToNothingIsReported) {
  Commit(Parse("prod", OnEdge("db")));
  const auto link = [](const std::string& target) {
    return OnEdge("app", "external_links { key: 'sql' value: '" + target + "' }");
  };
  EXPECT_EQ(Check("app", link("db")), "");
  EXPECT_EQ(Check("app", link("prod_db_1")), "");
  EXPECT_THAT(Check("app", link("other_db_1")), HasSubstr("nothing on its networks is called"));
}

TEST_F(Admission, OnlyAnUnrelatedFolderThatNamesTheProjectIsStopped) {
  const std::string web = "services { name: 'web' } ";
  Commit(Parse("app", web + "checkout { repository_ids: ['root', 'url'] folder_ids: 'laptop' }"));
  Commit(Parse("app", web + "checkout { repository_ids: ['graft', 'url'] folder_ids: 'ci' }"));
  const std::pair<std::string, bool> cases[] = {
      {"repository_ids: 'root' folder_ids: 'clone' names_project: true", true},
      {"repository_ids: ['later', 'url'] folder_ids: 'shallow' names_project: true", true},
      {"folder_ids: 'laptop' names_project: true", true},
      {"folder_ids: 'other'", true},
      {"folder_ids: 'other' names_project: true", false},
      {"repository_ids: 'other' folder_ids: 'ci' names_project: true", false},
  };
  for (const auto& [checkout, passes] : cases) {
    const v1::Deployment deployment = Parse("app", absl::StrCat("checkout {", checkout, "}"));
    EXPECT_EQ(admission::CheckCheckout(view_, deployment).ok(), passes) << checkout;
  }

  const v1::Deployment other = Parse("app", "checkout { folder_ids: 'x' names_project: true }");
  view_.projects.rows["app"].value.clear_services();
  EXPECT_OK(admission::CheckCheckout(view_, other));
  view_.volume_locations.rows["app_data/m1"].value.set_project("app");
  EXPECT_THAT(admission::CheckCheckout(view_, other),
              StatusIs(Code::kFailedPrecondition, "name: app"));
  view_.volume_locations.rows.clear();
  view_.path_locations.rows["m1/srv/app"].value.set_project("app");
  EXPECT_THAT(admission::CheckCheckout(view_, other),
              StatusIs(Code::kFailedPrecondition, "name: app"));
}

TEST_F(Admission, AProjectRemembersOnlyItsLatestCheckouts) {
  for (int run = 0; run < 100; ++run)
    Commit(
        Parse("app", absl::StrCat("checkout { repository_ids: 'url' folder_ids: '", run, "' }")));
  const v1::Checkout& known = view_.projects.Get("app").checkouts();
  EXPECT_THAT(known.repository_ids(), ElementsAre("url"));
  EXPECT_EQ(known.folder_ids_size(), 16);
  EXPECT_EQ(known.folder_ids(0), "99");
}

TEST_F(Admission, AnotherProjectsDataIsMountedOnlyOnPurpose) {
  const auto files = [](const std::string& project, const std::string& folder,
                        const std::string& mount, const std::string& more = "") {
    return Parse(project, absl::StrCat("checkout { folder_ids: '", folder,
                                       "' } services { name: 'db' container { mounts { ", mount,
                                       " target: '/data' } } } ", more));
  };
  const std::string volume = "type: TYPE_VOLUME source: 'rows'";
  const std::string external = volume + " volume { external: true }";
  const std::string path = "type: TYPE_BIND source: '/srv/rows'";
  const auto stopped = StatusIs(Code::kFailedPrecondition, "holds the data of the project shop");

  Commit(files("shop", "a", volume));
  EXPECT_OK(admission::CheckDataOwners(view_, files("shop", "b", volume)));
  EXPECT_THAT(admission::CheckDataOwners(view_, files("blog", "b", volume)), stopped);
  EXPECT_OK(admission::CheckDataOwners(view_, files("backup", "b", external)));
  EXPECT_THAT(admission::CheckDataOwners(view_, files("staging", "a", external)), stopped);
  const v1::Deployment asked = files("staging", "a", volume, "shared_volumes: 'rows'");
  EXPECT_OK(admission::CheckDataOwners(view_, asked));
  Commit(asked);
  EXPECT_OK(admission::CheckDataOwners(view_, files("staging", "a", volume)));

  Commit(files("shop", "a", path));
  // The project has no services, as after `uc down`.
  view_.projects.rows["shop"].value.clear_services();
  EXPECT_THAT(admission::CheckDataOwners(view_, files("trial", "a", path)), stopped);
  EXPECT_OK(admission::CheckDataOwners(view_, files("media", "b", path)));
}

TEST_F(Admission, FreePortsAreDistinctUnclaimedAndKept) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    view_ = {};
    std::vector<plan::Claim> claims;
    std::set<uint32_t> used;
    for (int i = 0; i < 4; ++i) {
      v1::PortSpec& port = claims.emplace_back(plan::Claim{"blog", "app"}).port;
      port.set_published_port(*used.insert(9000 + random() % 12).first);
    }
    const auto service = [&](int number) {
      return absl::StrCat("services { name: 's", number, "' ports { protocol: PROTOCOL_TCP ",
                          "container_port: 80 free_range { first: 9000 last: 9011 } } }");
    };
    std::string text;
    for (int i = 1 + static_cast<int>(random() % 7); i > 0; --i) text += service(i);
    v1::Deployment first = Parse("shop", text);
    ASSERT_OK(admission::AssignFreePorts(view_, claims, first));
    Commit(first);
    for (const v1::ServiceSpec& spec : first.services())
      claims.push_back({"shop", spec.name(), spec.ports(0)});

    v1::Deployment second = Parse("shop", service(0) + text);
    ASSERT_OK(admission::AssignFreePorts(view_, claims, second));
    for (int i = 0; i < second.services_size(); ++i) {
      const uint32_t number = second.services(i).ports(0).published_port();
      EXPECT_TRUE(number >= 9000 && number <= 9011 && used.insert(number).second) << number;
      if (i > 0) {
        EXPECT_EQ(number, first.services(i - 1).ports(0).published_port());
      }
    }
  }
}

TEST_F(Admission, AFullRangeStopsThePlan) {
  const std::string port = "ports { container_port: 80 free_range { first: 9000 last: 9000 } }";
  v1::Deployment deployment = Parse(
      "shop", absl::StrCat("services { name: 'a' ", port, "} services { name: 'b' ", port, "}"));
  EXPECT_THAT(admission::AssignFreePorts(view_, {}, deployment),
              StatusIs(Code::kFailedPrecondition, "service b: no port from 9000 to 9000 is free"));
}

TEST_F(Admission, ThePlanNamesTheProjectsThatCanNoLongerBeReached) {
  Commit(Parse("shop", "services { name: 'web' networks: ['old', 'edge'] }"));
  Commit(Parse("blog", "services { name: 'app' networks: 'old' }"));
  Commit(Parse("wiki", "services { name: 'app' networks: ['old', 'edge'] }"));
  v1::Plan plan;
  plan.add_steps();
  admission::AddLostNetworkNotice(view_, Parse("shop", "services { name: 'db' }"), plan);
  admission::AddLostNetworkNotice(view_, Parse("shop", "services { name: 'web' networks: 'edge' }"),
                                  plan);
  ASSERT_EQ(plan.notices_size(), 1);
  EXPECT_THAT(plan.notices(0).message(), HasSubstr("shop shares no network with blog;"));
}

}  // namespace
}  // namespace uc::testing
