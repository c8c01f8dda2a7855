#include "machine/cluster/secrets/secrets.h"

#include "google/protobuf/text_format.h"
#include "machine/cluster/secrets/fill.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Code = absl::StatusCode;

class SecretsTest : public ::testing::Test {
 protected:
  absl::Status Set(const std::string& name, const std::string& value,
                   const std::string& project = "") const {
    v1::SetSecretRequest request;
    request.set_project(project);
    request.set_name(name);
    request.set_value(value);
    return secrets::SetSecret(*cluster_.mirror, request, absl::UnixEpoch()).status();
  }

  absl::StatusOr<v1::ServiceSpec> Fill(const std::string& spec) const {
    v1::Deployment deployment;
    deployment.set_project("shop");
    UC_CHECK(google::protobuf::TextFormat::ParseFromString("name: 'web' " + spec,
                                                           deployment.add_services()));
    UC_ASSIGN_OR_RETURN(deployment, secrets::WithSecrets(cluster_.View(), deployment));
    return deployment.services(0);
  }

  // Returns the value of the secret `key` that a deploy of the project gets, or the error's
  // message.
  std::string Deploy(const std::string& project) const {
    v1::Deployment deployment;
    deployment.set_project(project);
    (*deployment.add_services()->mutable_container()->mutable_secret_environment())["A"] = "key";
    const absl::StatusOr<v1::Deployment> filled = secrets::WithSecrets(cluster_.View(), deployment);
    if (!filled.ok()) return std::string(filled.status().message());
    UC_CHECK(secrets::ClaimSecrets(*cluster_.mirror, deployment).ok());
    return filled->services(0).container().environment().at("A");
  }

  absl::Status Share(const std::string& with, const std::string& project = "") const {
    v1::ShareSecretRequest request;
    request.set_name("key");
    request.set_project(project);
    request.add_with_projects(with);
    return secrets::ShareSecret(*cluster_.mirror, request).status();
  }

  FakeCluster cluster_{1};
};

TEST_F(SecretsTest, BasicAuthUsesASecretAsAnyOtherSettingDoes) {
  const std::string auth = "http { basic_auth { secret: 'staff' } }";
  EXPECT_THAT(Fill(auth).status(), StatusIs(Code::kNotFound, "uc secret set staff"));
  ASSERT_OK(Set("staff", "ann:pw"));
  ASSERT_OK_AND_ASSIGN(const v1::ServiceSpec spec, Fill(auth));
  EXPECT_EQ(spec.http().basic_auth().users(), "ann:pw");
  EXPECT_THAT(secrets::SecretsOf(spec), ElementsAre("staff"));
  EXPECT_EQ(secrets::WithoutSecretValues(spec).http().basic_auth().users(), "");
}

TEST_F(SecretsTest, FillsEveryFieldThatNamesASecret) {
  ASSERT_OK(Set("key", "v\n"));
  const std::string variable = "secret_environment { key: 'A' value: 'key' }";
  ASSERT_OK_AND_ASSIGN(const v1::ServiceSpec spec,
                       Fill("pre_deploy {" + variable + "} container {" + variable +
                            "post_start {" + variable + "} pre_stop {" + variable + R"(}
      logging { secret_options { key: "token" value: "key" } }
      files { name: "key" external: true } files { name: "key" content: "own" } })"));
  const v1::ContainerSpec& container = spec.container();
  EXPECT_THAT(
      (std::vector{spec.pre_deploy().environment().at("A"), container.environment().at("A"),
                   container.post_start(0).environment().at("A"),
                   container.pre_stop(0).environment().at("A"),
                   container.logging().options().at("token"), container.files(0).content()}),
      ::testing::Each("v\n"));
  EXPECT_EQ(container.files(1).content(), "own");
  EXPECT_EQ(Fill("").value().ShortDebugString(), R"(name: "web")");
}

TEST_F(SecretsTest, RejectsInvalidNamesAndValues) {
  EXPECT_THAT(Set("a/b", "v"), StatusIs(Code::kInvalidArgument, "invalid name"));
  EXPECT_THAT(Set("key", ""), StatusIs(Code::kInvalidArgument, "empty"));
  EXPECT_THAT(Set("key", std::string((500 << 10) + 1, 'v')),
              StatusIs(Code::kInvalidArgument, "500 KiB"));
  const std::string spec = "container { secret_environment { key: 'A' value: 'key' } }";
  EXPECT_THAT(Fill(spec), StatusIs(Code::kNotFound, "service web: the cluster has no secret key"));
  for (const std::string& binary : {std::string("a\0", 2), std::string("\xff")}) {
    ASSERT_OK(Set("key", binary));
    EXPECT_THAT(Fill(spec), StatusIs(Code::kInvalidArgument, "is not text"));
  }
}

TEST_F(SecretsTest, AValueBelongsToItsFirstProjectUntilShared) {
  ASSERT_OK(Set("key", "first"));
  EXPECT_EQ(Deploy("shop"), "first");
  EXPECT_THAT(Deploy("staging"), HasSubstr("key belongs to shop"));
  ASSERT_OK(Set("key", "own", "staging"));
  ASSERT_OK(Set("key", "second"));
  ASSERT_OK(Share("blog"));
  ASSERT_OK(Share("trial", "staging"));
  EXPECT_THAT((std::vector{Deploy("shop"), Deploy("blog"), Deploy("staging"), Deploy("trial")}),
              ElementsAre("second", "second", "own", "own"));
  EXPECT_THAT(Share("staging"), StatusIs(Code::kFailedPrecondition, "has another value"));

  // Setting one project's value changes no other project's, however the values were shared.
  ASSERT_OK(Set("key", "blog's", "blog"));
  ASSERT_OK(Set("key", "staging's", "staging"));
  ASSERT_OK(Set("key", "shop's", "shop"));
  EXPECT_THAT((std::vector{Deploy("shop"), Deploy("blog"), Deploy("staging"), Deploy("trial")}),
              ElementsAre("shop's", "blog's", "staging's", "own"));
  EXPECT_EQ(secrets::ListSecrets(cluster_.View()).secrets_size(), 4);

  ASSERT_OK(Share("wiki", "blog"));
  v1::RemoveSecretsRequest request;
  request.add_names("key");
  request.set_project("blog");
  ASSERT_OK(secrets::RemoveSecrets(*cluster_.mirror, request));
  EXPECT_THAT(Deploy("blog"), HasSubstr("belongs to shop"));
  EXPECT_EQ(Deploy("wiki"), "blog's");
}

TEST_F(SecretsTest, AnUnclaimedValueStaysWithTheProjectsThatUseIt) {
  ASSERT_OK(Set("key", "v"));
  const auto spec = Fill("container { files { name: 'key' external: true } }").value();
  for (const char* project : {"shop", "blog"})
    cluster_.Put(store::keys::kSpecs + store::keys::SpecId(project, 1, "web"), spec);
  EXPECT_THAT(Deploy("staging"), HasSubstr("belongs to blog and shop"));
  EXPECT_EQ(Deploy("shop"), "v");
  cluster_.Delete(store::keys::kSpecs + store::keys::SpecId("blog", 1, "web"));
  EXPECT_EQ(Deploy("blog"), "v");
}

TEST_F(SecretsTest, RemovesNoneIfOneIsInUse) {
  v1::RemoveSecretsRequest request;
  for (const char* name : {"idle", "key"}) {
    ASSERT_OK(Set(name, "v"));
    request.add_names(name);
  }
  cluster_.Put(store::keys::kSpecs + store::keys::SpecId("shop", 1, "web"),
               Fill("container { files { name: 'key' external: true } }").value());
  v1::ProjectRecord project;
  (*project.mutable_services())["web"] = 1;
  cluster_.Put(store::keys::kProjects + "shop", project);
  EXPECT_THAT(secrets::RemoveSecrets(*cluster_.mirror, request),
              StatusIs(Code::kFailedPrecondition, "key is in use by web.shop"));
  EXPECT_EQ(secrets::ListSecrets(cluster_.View()).secrets_size(), 2);
  cluster_.Delete(store::keys::kProjects + "shop");
  EXPECT_OK(secrets::RemoveSecrets(*cluster_.mirror, request));
  EXPECT_EQ(secrets::ListSecrets(cluster_.View()).secrets_size(), 0);
}

}  // namespace
}  // namespace uc::testing
