#include "resolver/resolver.h"

#include <atomic>
#include <string>
#include <vector>

#include "absl/synchronization/notification.h"
#include "resolver/names.h"
#include "resolver/pinning.h"
#include "resolver/port_syntax.h"
#include "resolver/traits.h"
#include "tests/base/fakes/testing.h"
#include "tests/resolver/fakes/fake_images.h"

namespace uc {
namespace {

using testing::Digest;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::StatusIs;
using Code = absl::StatusCode;
using Strings = std::vector<std::string>;

class Resolver : public ::testing::Test {
 protected:
  Resolver() {
    deployment_.set_project("shop");
    options_.context.set_cluster_domain("lab.test");
  }

  v1::ServiceSpec& Add(const std::string& name, const std::string& image,
                       const Strings& ports = {}) {
    v1::ServiceSpec& spec = *deployment_.add_services();
    spec.set_name(name);
    spec.mutable_container()->set_image(image);
    for (const std::string& port : ports) *spec.add_ports() = *ParsePort(port);
    return spec;
  }

  void SetHostnameOwner(const std::string& hostname, const std::string& project,
                        const std::string& service) {
    auto& holder = (*options_.context.mutable_hostnames())[hostname];
    holder.set_project(project);
    holder.set_service(service);
  }

  // Resolves the deployment, and checks that resolving the result again changes nothing.
  absl::Status Run() {
    options_.context.clear_machines();
    for (const auto& [name, machine] : images_.machines) options_.context.add_machines(name);
    UC_ASSIGN_OR_RETURN(const Resolution resolution, Resolve(deployment_, options_));
    result_ = resolution.deployment;
    notices_.clear();
    for (const v1::Notice& notice : resolution.notices) notices_.push_back(notice.message());
    UC_ASSIGN_OR_RETURN(const Resolution again, Resolve(result_, options_));
    EXPECT_EQ(again.deployment.DebugString(), result_.DebugString());
    return absl::OkStatus();
  }

  Strings Ports(int service = 0) const {
    Strings ports;
    for (const auto& port : result_.services(service).ports()) ports.push_back(FormatPort(port));
    return ports;
  }

  std::string Image(int service = 0) const { return result_.services(service).container().image(); }

  testing::FakeImages images_;
  ResolveOptions options_;
  v1::Deployment deployment_;
  v1::Deployment result_;
  Strings notices_;
};

TEST_F(Resolver, ALargeClusterIsSearchedOnlyForAnImageThatNeedsAChoice) {
  for (int number = 4; number <= 20; ++number) images_.machines["m" + std::to_string(number)];
  const std::string pinned = "shop/web:1@" + Digest('a');
  images_.registry[pinned] = Digest('a');
  options_.images = &images_;
  v1::ServiceSpec& web = Add("web", pinned);
  const auto machines_asked = [&] {
    images_.asked.clear();
    EXPECT_OK(Run());
    EXPECT_OK(InspectPinnedImages(result_, options_.context, images_));
    return images_.asked.size();
  };
  EXPECT_EQ(machines_asked(), 3);

  (*options_.context.mutable_pins())["web"] = pinned;
  web.mutable_container()->set_image("shop/web:1");
  EXPECT_EQ(machines_asked(), 3);
  EXPECT_EQ(Image(), pinned);

  // No registry has this image, which is found by its id.
  web.mutable_container()->set_image("shop/web@" + Digest('b'));
  images_.AddImage("m9", web.container().image(), Digest('b'), 1);
  EXPECT_EQ(machines_asked(), 20);
  EXPECT_TRUE(result_.services(0).local_image());
}

TEST_F(Resolver, EachPathIsAlsoPublishedUnderTheClusterHostname) {
  Add("api", "app", {"a.example.com/api:80", "a.example.com/admin:81", "/docs:82"});
  ASSERT_OK(Run());
  EXPECT_THAT(Ports(), ElementsAre("a.example.com/api:80/https", "api.lab.test/api:80/https",
                                   "a.example.com/admin:81/https", "api.lab.test/admin:81/https",
                                   "api.lab.test/docs:82/https"));
  options_.context.clear_cluster_domain();
  EXPECT_THAT(Run(), StatusIs(Code::kFailedPrecondition, "write app.example.com/docs:82/https"));
}

TEST_F(Resolver, APathUnderAnotherServicesHostnameLeavesItThatHostname) {
  Add("web", "app", {"80/https"});
  Add("api", "app", {"web.lab.test/api:80"});
  ASSERT_OK(Run());
  EXPECT_THAT(Ports(0), ElementsAre("web.lab.test:80/https"));
  EXPECT_THAT(Ports(1), ElementsAre("web.lab.test/api:80/https"));
  Add("other", "app", {"web.lab.test/api/:81"});
  EXPECT_THAT(Run(), StatusIs(Code::kInvalidArgument, "both publish web.lab.test:443/api"));
}

TEST_F(Resolver, ARedirectGetsNoClusterHostnameAndMayTakeIt) {
  v1::PortSpec& redirect = *Add("web", "app", {"a.example.com:80"}).add_ports();
  redirect.set_mode(v1::PortSpec::MODE_REDIRECT);
  redirect.set_protocol(v1::PortSpec::PROTOCOL_HTTPS);
  redirect.set_hostname("www.example.com");
  redirect.set_redirect_to("a.example.com");
  ASSERT_OK(Run());
  EXPECT_THAT(Ports(), ElementsAre("a.example.com:80/https", "web.lab.test:80/https",
                                   "www.example.com/https -> a.example.com"));
  redirect.set_hostname("web.lab.test");
  ASSERT_OK(Run());
  EXPECT_THAT(Ports(),
              ElementsAre("a.example.com:80/https", "web.lab.test/https -> a.example.com"));
}

TEST_F(Resolver, FillsInDefaultsAndLeavesImagesAloneOffline) {
  Add("a", "nginx");
  Add("b", "nginx").set_replicas(0);
  Add("c", "nginx").set_mode(v1::ServiceSpec::MODE_GLOBAL);
  ASSERT_OK(Run());
  EXPECT_EQ(result_.services(0).mode(), v1::ServiceSpec::MODE_REPLICATED);
  EXPECT_EQ(result_.services(0).replicas(), 1);
  EXPECT_EQ(result_.services(0).pull_policy(), v1::PULL_POLICY_MISSING);
  EXPECT_EQ(result_.services(1).replicas(), 0);
  EXPECT_FALSE(result_.services(2).has_replicas());
  EXPECT_EQ(Image(), "nginx");
}

TEST_F(Resolver, NamesAServiceAfterItsImage) {
  Add("", "bitnami/nginx:1");
  Add("", "example.com:5000/my__app.v2");
  Add("", std::string(57, 'a') + "-" + std::string(20, 'b'));
  ASSERT_OK(Run());
  EXPECT_THAT(result_.services(0).name(), ::testing::MatchesRegex("nginx-[a-z0-9]{4}"));
  EXPECT_THAT(result_.services(1).name(), ::testing::MatchesRegex("my-app-v2-[a-z0-9]{4}"));
  EXPECT_TRUE(IsDnsLabel(result_.services(2).name()));

  const std::string taken = result_.services(0).name();
  (*options_.context.mutable_pins())[taken] = "nginx@" + Digest('1');
  ASSERT_OK(Run());
  EXPECT_NE(result_.services(0).name(), taken);
}

TEST_F(Resolver, ExpandsHostnames) {
  const std::vector<std::pair<Strings, Strings>> cases = {
      {{"80/http", "81/https"}, {"web.lab.test:80/http", "web.lab.test:81/https"}},
      {{"a.com:80", "b.com:81"}, {"a.com:80/https", "web.lab.test:80/https", "b.com:81/https"}},
      {{"a.com:80", "80/https"}, {"a.com:80/https", "web.lab.test:80/https"}},
      {{"a.com:80", "web.lab.test:81"}, {"a.com:80/https", "web.lab.test:81/https"}},
      {{"api.lab.test:80"}, {"api.lab.test:80/https"}},
      {{"mylab.test:80"}, {"mylab.test:80/https", "web.lab.test:80/https"}},
      {{"53/udp", "81:80@host"}, {"53/udp", "81:80/tcp@host"}},
  };
  for (const auto& [given, expected] : cases) {
    deployment_.clear_services();
    Add("web", "nginx", given);
    ASSERT_OK(Run());
    EXPECT_EQ(Ports(), expected);
  }
}

TEST_F(Resolver, RefusesAPortThatGetsNoHostname) {
  Add("web", "nginx", {"a.com:80/http", "81/http"});
  EXPECT_THAT(Run(), StatusIs(Code::kInvalidArgument, "service web: the port 81/http needs"));
  options_.context.clear_cluster_domain();
  EXPECT_THAT(Run(), StatusIs(Code::kFailedPrecondition, "uc dns set"));
  deployment_.mutable_services(0)->mutable_ports()->RemoveLast();
  ASSERT_OK(Run());
  EXPECT_THAT(Ports(), ElementsAre("a.com:80/http"));
}

TEST_F(Resolver, ATakenHostnameGetsTheProjectAsSuffixAndKeepsIt) {
  Add("web", "nginx", {"80/http"});
  SetHostnameOwner("web.lab.test", "blog", "web");
  ASSERT_OK(Run());
  EXPECT_THAT(Ports(), ElementsAre("web-shop.lab.test:80/http"));
  EXPECT_THAT(notices_, ElementsAre(HasSubstr("belongs to web.blog")));

  SetHostnameOwner("web-shop.lab.test", "other", "x");
  EXPECT_THAT(Run(), StatusIs(Code::kAlreadyExists, "web-shop.lab.test to x.other"));

  options_.context.clear_hostnames();
  SetHostnameOwner("web-shop.lab.test", "shop", "web");
  ASSERT_OK(Run());
  EXPECT_THAT(Ports(), ElementsAre("web-shop.lab.test:80/http"));
  EXPECT_THAT(notices_, IsEmpty());
}

TEST_F(Resolver, NamesThatShareALabelGetDifferentHostnames) {
  Add("Mail_Worker", "nginx", {"80/http"});
  Add("mail.worker", "nginx", {"80/http"});
  Add(std::string(63, 'a'), "nginx", {"80/http"});
  Add("z", "nginx", {std::string(63, 'a') + ".lab.test:80/http"});
  ASSERT_OK(Run());
  EXPECT_THAT(Ports(0), ElementsAre("mail-worker.lab.test:80/http"));
  EXPECT_THAT(Ports(1), ElementsAre("mail-worker-shop.lab.test:80/http"));
  EXPECT_THAT(Ports(2), ElementsAre(std::string(58, 'a') + "-shop.lab.test:80/http"));
}

class Pinning : public Resolver {
 protected:
  Pinning() { options_.images = &images_; }

  // Puts app:1 on `machine`. Both its id and its digest in the repository `app` are made of
  // `digit`.
  void AddPulledImage(const std::string& machine, char digit, int64_t created) {
    images_.AddImage(machine, "app:1", "sha256:0" + std::string(63, digit), created,
                     {"docker.io/library/app@" + Digest(digit)});
  }

  void Pin(char digit) { (*options_.context.mutable_pins())["web"] = "app:1@" + Digest(digit); }
};

TEST_F(Pinning, ADigestPassesUntouched) {
  Add("web", "docker.io/library/app@" + Digest('1')).set_pull_policy(v1::PULL_POLICY_ALWAYS);
  ASSERT_OK(Run());
  EXPECT_EQ(Image(), "docker.io/library/app@" + Digest('1'));
  EXPECT_THAT(images_.queries(), IsEmpty());
}

class Platforms : public Pinning {
 protected:
  Platforms() {
    images_.registry = {{"app:1", Digest('1')}, {"app:1@" + Digest('1'), Digest('1')}};
    images_.registry_platforms = {"linux/arm64/v8", "unknown/unknown", "linux/amd64"};
  }

  Strings Resolved() {
    EXPECT_OK(Run());
    const auto& platforms = result_.services(0).placement().platforms();
    return {platforms.begin(), platforms.end()};
  }

  const Strings both_ = {"linux/amd64", "linux/arm64/v8"};
};

TEST_F(Platforms, ComeFromTheRegistryAndThenStayWithThePin) {
  v1::ServiceSpec& spec = Add("web", "app:1");
  EXPECT_EQ(Resolved(), both_);
  spec.mutable_container()->set_platform("linux/arm64");
  EXPECT_EQ(Resolved(), both_);
  spec.mutable_container()->set_platform("linux/s390x");
  EXPECT_THAT(Run(), StatusIs(Code::kFailedPrecondition, "is for linux/amd64, linux/arm64/v8"));

  Pin('1');
  (*options_.context.mutable_pin_platforms())["web"].add_values("linux/s390x");
  EXPECT_THAT(Resolved(), ElementsAre("linux/s390x"));
  options_.pull = true;
  EXPECT_THAT(Resolved(), ElementsAre("linux/s390x"));
}

TEST_F(Platforms, OfAHeldIndexAreAskedForOnlyInAMixedCluster) {
  Add("web", "app:1");
  AddPulledImage("m1", '1', 10);
  v1::InspectImageResponse& held = images_.machines["m1"].images["app:1"];
  held.set_platform("linux/amd64");
  EXPECT_THAT(Resolved(), IsEmpty());
  EXPECT_THAT(images_.queries(), ElementsAre("local app:1"));

  images_.machine_platforms.emplace_back("linux/arm64");
  EXPECT_EQ(Resolved(), both_);
  held.clear_repo_digests();
  EXPECT_THAT(Resolved(), ElementsAre("linux/amd64"));
}

TEST_F(Platforms, OfAWrittenDigestAreFoundIfTheyCanBe) {
  Add("web", "app:1@" + Digest('1'));
  Add("lost", "app:1@" + Digest('2'));
  options_.context.add_machines("m1");
  ASSERT_OK(InspectPinnedImages(deployment_, options_.context, images_));
  EXPECT_EQ(Resolved(), both_);
  EXPECT_FALSE(result_.services(1).has_placement());
}

TEST_F(Pinning, EachImageIsLookedUpOnce) {
  images_.registry["app:latest"] = Digest('1');
  Add("a", "app");
  Add("b", "docker.io/library/app:latest").set_pull_policy(v1::PULL_POLICY_ALWAYS);
  ASSERT_OK(Run());
  EXPECT_EQ(Image(0), "app:latest@" + Digest('1'));
  EXPECT_EQ(Image(1), Image(0));
  EXPECT_THAT(images_.queries(), ElementsAre("local app:latest", "registry app:latest m1,m2,m3"));
}

TEST_F(Pinning, DifferentImagesAreLookedUpTogether) {
  class Rendezvous : public testing::FakeImages {
    absl::Status Ask(const v1::BroadcastRequest& request, const OnReply& on_reply) override {
      if (++arrived_ == 2) both_.Notify();
      if (!both_.WaitForNotificationWithTimeout(absl::Minutes(1)))
        return absl::AbortedError("alone");
      return FakeImages::Ask(request, on_reply);
    }
    std::atomic<int> arrived_ = 0;
    absl::Notification both_;
  } source;
  source.registry = {{"a:1", Digest('1')}, {"b:1", Digest('2')}};
  options_.images = &source;
  Add("a", "a:1");
  Add("b", "b:1");
  EXPECT_OK(Run());
}

TEST_F(Pinning, PolicyAlwaysAsksMoreMachinesOnlyIfTheFirstThreeFail) {
  images_.machines["m4"];
  images_.registry["app:1"] = Digest('2');
  AddPulledImage("m1", '1', 10);
  Pin('1');
  Add("web", "app:1").set_pull_policy(v1::PULL_POLICY_ALWAYS);
  ASSERT_OK(Run());
  EXPECT_EQ(Image(), "app:1@" + Digest('2'));
  EXPECT_THAT(images_.queries(), ElementsAre("registry app:1 m1,m2,m3"));

  for (const char* name : {"m1", "m2", "m3"}) {
    images_.machines[name].registry_failure = absl::ResourceExhaustedError("too many requests");
  }
  ASSERT_OK(Run());
  EXPECT_EQ(images_.queries().back(), "registry app:1 m4");

  images_.registry["app:1"] = "junk";
  EXPECT_THAT(Run(), StatusIs(Code::kFailedPrecondition,
                              "m1, m2, m3: too many requests; m4: the answer holds no valid"));
}

TEST_F(Pinning, AnUnknownImageIsOneErrorAndASilentMachineIsAskedLast) {
  images_.machines["m1"].failure = absl::DeadlineExceededError("silent");
  Add("a", "app:1");
  Add("b", "app:1");
  EXPECT_EQ(Run(), absl::NotFoundError("services a, b: cannot get the image app:1 from its "
                                       "registry: m1: silent; m2, m3: manifest unknown"));
  EXPECT_THAT(images_.queries(),
              ElementsAre("local app:1", "registry app:1 m2,m3", "registry app:1 m1"));
}

TEST_F(Pinning, TheNewestImageOnTheMachinesWins) {
  AddPulledImage("m1", '1', 10);
  AddPulledImage("m2", '2', 20);
  images_.machines["m3"].failure = absl::UnavailableError("silent");
  Add("web", "app:1");
  ASSERT_OK(Run());
  EXPECT_EQ(Image(), "app:1@" + Digest('2'));
  EXPECT_THAT(
      notices_,
      ElementsAre(HasSubstr("sha256:222222222222 on m2, wins over sha256:111111111111 on m1"),
                  "could not look for images on m3: silent"));
  EXPECT_THAT(images_.queries(), ElementsAre("local app:1"));
}

TEST_F(Pinning, TheLowestDigestWinsAmongEquallyNewImages) {
  AddPulledImage("m1", '5', 10);
  images_.AddImage("m2", "app:1", Digest('9'), 10,
                   {"app@" + Digest('7'), "other@" + Digest('1'), "app@" + Digest('3')});
  Add("web", "app:1");
  ASSERT_OK(Run());
  EXPECT_EQ(Image(), "app:1@" + Digest('3'));
}

TEST_F(Pinning, AnImageIsPinnedByIdOnlyIfNoneHasADigest) {
  images_.AddImage("m2", "app:1", Digest('d'), 20, {"other@" + Digest('1')});
  Add("web", "app:1");
  ASSERT_OK(Run());
  EXPECT_EQ(Image(), "app:1@" + Digest('d'));
  EXPECT_THAT(notices_, IsEmpty());

  AddPulledImage("m1", '2', 10);
  ASSERT_OK(Run());
  EXPECT_EQ(Image(), "app:1@" + Digest('2'));
  EXPECT_THAT(notices_, ElementsAre(HasSubstr("the newest from a registry")));
}

TEST_F(Pinning, APinStaysUntilItsReferenceChanges) {
  Pin('1');
  Add("web", "app:1");
  ASSERT_OK(Run());
  EXPECT_EQ(Image(), "app:1@" + Digest('1'));

  AddPulledImage("m1", '1', 10);
  AddPulledImage("m2", '2', 20);
  ASSERT_OK(Run());
  EXPECT_EQ(Image(), "app:1@" + Digest('1'));
  EXPECT_THAT(notices_, ElementsAre(HasSubstr("a newer app:1 (sha256:222222222222 on m2)")));

  images_.registry["app:2"] = Digest('3');
  deployment_.mutable_services(0)->mutable_container()->set_image("app:2");
  ASSERT_OK(Run());
  EXPECT_EQ(Image(), "app:2@" + Digest('3'));
}

TEST_F(Pinning, AnOlderImageUnderTheTagGivesNoNotice) {
  Pin('2');
  AddPulledImage("m1", '1', 10);
  images_.AddImage("m1", "app:1@" + Digest('2'), Digest('e'), 20, {"app@" + Digest('2')});
  Add("web", "app:1");
  ASSERT_OK(Run());
  EXPECT_THAT(notices_, IsEmpty());
}

TEST_F(Pinning, PullDropsThePinAndKeepsThePolicy) {
  Pin('1');
  AddPulledImage("m2", '2', 20);
  images_.registry["app:1"] = Digest('3');
  options_.pull = true;
  v1::ServiceSpec& web = Add("web", "app:1");
  ASSERT_OK(Run());
  EXPECT_EQ(Image(), "app:1@" + Digest('3'));
  EXPECT_EQ(result_.services(0).pull_policy(), v1::PULL_POLICY_MISSING);

  web.set_pull_policy(v1::PULL_POLICY_NEVER);
  ASSERT_OK(Run());
  EXPECT_EQ(Image(), "app:1@" + Digest('2'));
}

TEST_F(Pinning, PolicyNeverDoesNotAskTheRegistry) {
  images_.registry["app:1"] = Digest('3');
  Add("web", "app:1").set_pull_policy(v1::PULL_POLICY_NEVER);
  EXPECT_THAT(Run(), StatusIs(Code::kNotFound, "no machine holds the image app:1"));
  EXPECT_THAT(images_.queries(), ElementsAre("local app:1"));
}

TEST_F(Pinning, AnImageThatCameFromNoRegistryIsNotLookedUpEvenWithPull) {
  images_.registry["app:1"] = Digest('3');
  images_.AddImage("m1", "app:1", Digest('a'), 10);
  options_.pull = true;
  Add("web", "app:1");
  ASSERT_OK(Run());
  EXPECT_EQ(Image(), "app:1@" + Digest('a'));
  EXPECT_EQ(FetchPolicy(result_.services(0)), v1::PULL_POLICY_NEVER);
  EXPECT_THAT(images_.queries(), ::testing::Each(::testing::StartsWith("local ")));
}

TEST_F(Pinning, ANameThatIsBuiltHereGoesToDockerHubOnlyIfItSaysSo) {
  images_.registry["app:2"] = Digest('3');
  Pin('a');
  options_.context.add_local_pins("web");
  v1::ServiceSpec& web = Add("web", "app:1");
  ASSERT_OK(Run());
  EXPECT_TRUE(result_.services(0).local_image()) << "although no machine holds it";

  web.mutable_container()->set_image("app:2");
  EXPECT_THAT(Run(), StatusIs(Code::kNotFound, "name it docker.io/app:2"));
  EXPECT_THAT(images_.queries(), ::testing::Each(::testing::StartsWith("local ")));

  web.mutable_container()->set_image("docker.io/app:2");
  ASSERT_OK(Run());
  EXPECT_EQ(Image(), "app:2@" + Digest('3'));
  EXPECT_FALSE(result_.services(0).local_image());
}

TEST_F(Pinning, ALocalImageIsNotLookedUpUnderAnyPolicy) {
  images_.registry["app:1"] = Digest('3');
  v1::ServiceSpec& web = Add("web", "app:1");
  web.set_local_image(true);
  web.set_pull_policy(v1::PULL_POLICY_ALWAYS);
  EXPECT_THAT(Run(), StatusIs(Code::kNotFound, "uc image push app:1"));
  EXPECT_THAT(images_.queries(), ElementsAre("local app:1"));
}

TEST_F(Resolver, AStepsOwnImageKeepsItsPinUntilPull) {
  options_.images = &images_;
  images_.registry = {{"app:1", Digest('a')}, {"tool:latest", Digest('b')}};
  v1::ContainerSpec& container = *Add("web", "app:1").mutable_container();
  container.add_pre_start()->set_image("tool");
  container.add_pre_start()->mutable_command()->add_values("migrate");
  const auto step = [&](int index) { return result_.services(0).container().pre_start(index); };
  ASSERT_OK(Run());
  EXPECT_EQ(step(0).image(), "tool:latest@" + Digest('b'));
  EXPECT_EQ(step(1).image(), "");

  *(*options_.context.mutable_pre_start_pins())["web"].add_steps() = step(0);
  images_.registry["tool:latest"] = Digest('c');
  ASSERT_OK(Run());
  EXPECT_EQ(step(0).image(), "tool:latest@" + Digest('b'));
  options_.pull = true;
  ASSERT_OK(Run());
  EXPECT_EQ(step(0).image(), "tool:latest@" + Digest('c'));

  images_.registry.erase("tool:latest");
  EXPECT_THAT(std::string(Run().message()), HasSubstr("web (pre_start step 1)"));
}

}  // namespace
}  // namespace uc
