#include "machine/containers/images/logins.h"

#include "machine/operations/retention/login_collector.h"
#include "machine/operations/retention/stored_logins.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

class StoredLoginsTest : public ::testing::Test {
 protected:
  void Save(const std::string& repository, absl::Time now = absl::Now()) const {
    v1::SaveLoginsRequest request;
    v1::Login& login = *request.add_logins();
    login.set_repository(repository);
    login.set_username("ann");
    login.set_password("hunter2");
    ASSERT_OK(images::SaveLogins(*cluster_.mirror, request, now));
  }

  // Commits a revision with this image, which becomes the only kept revision. The previous
  // revision's spec stays in the store.
  void KeepSpec(const std::string& image) {
    v1::ServiceSpec spec;
    spec.mutable_container()->set_image(image);
    cluster_.Put(store::keys::kSpecs + store::keys::SpecId("shop", ++revision_, "web"), spec);
    v1::ProjectRecord head;
    head.set_revision(revision_);
    (*head.mutable_services())["web"] = revision_;
    cluster_.Put(store::keys::kProjects + "shop", head);
  }

  absl::StatusOr<v1::RemoveLoginsResponse> Remove(const std::vector<std::string>& names) const {
    v1::RemoveLoginsRequest request;
    request.mutable_names()->Add(names.begin(), names.end());
    return retention::RemoveLogins(*cluster_.mirror, request);
  }

  FakeCluster cluster_{1};
  uint64_t revision_ = 0;
};

TEST_F(StoredLoginsTest, AreListedWithoutSecretsAndRemovedByRepositoryOrRegistry) {
  for (const char* repository : {"acme/web", "r.test:5000/a", "r.test:5000/b"}) Save(repository);
  KeepSpec("acme/web:1");
  const v1::ListLoginsResponse list = retention::ListLogins(cluster_.View());
  ASSERT_EQ(list.logins_size(), 3);
  EXPECT_THAT(list.logins(0).projects(), ::testing::ElementsAre("shop"));
  EXPECT_THAT(list.DebugString(), ::testing::Not(::testing::HasSubstr("hunter2")));

  EXPECT_THAT(Remove({"acme/web", "acme/db"}), StatusIs(absl::StatusCode::kNotFound, "acme/db"));
  EXPECT_EQ(Remove({"r.test:5000"}).value().removed_size(), 2);
  EXPECT_EQ(Remove({"docker.io/acme/web"}).value().removed_size(), 1);
  EXPECT_EQ(retention::ListLogins(cluster_.View()).logins_size(), 0);
}

TEST_F(StoredLoginsTest, ExpireWithTheirLastRevisionOrIfNoDeployFollows) {
  const absl::Time start = absl::FromUnixSeconds(1'000'000);
  retention::LoginExpiry expiry;
  const auto expired_after = [&](absl::Duration time) {
    return expiry.Evaluate(cluster_.View(), start + time).expired.size();
  };
  Save("acme/web", start);
  EXPECT_EQ(expired_after(absl::Minutes(9)), 0);
  EXPECT_EQ(expired_after(absl::Minutes(10)), 1);
  KeepSpec("acme/web:1");
  EXPECT_EQ(expired_after(absl::Hours(1000)), 0);
  KeepSpec("acme/other:1");
  EXPECT_EQ(expired_after(absl::Seconds(1)), 1);
  // Another deploy is on its way.
  Save("acme/web", start);
  Save("acme/web", start + absl::Seconds(1));
  EXPECT_EQ(expired_after(absl::Seconds(2)), 0);
}

TEST_F(StoredLoginsTest, TheCollectorRemovesOnlyThoseThatHaveExpired) {
  KeepSpec("acme/web:1");
  for (const char* repository : {"acme/web", "acme/old"}) Save(repository, absl::UnixEpoch());
  const retention::LoginCollector collector(*cluster_.mirror, "id-m1");
  EXPECT_TRUE(cluster_.Reaches([](const store::ClusterView& view) {
    const v1::ListLoginsResponse list = retention::ListLogins(view);
    return list.logins_size() == 1 && list.logins(0).repository() == "acme/web";
  }));
}

}  // namespace
}  // namespace uc::testing
