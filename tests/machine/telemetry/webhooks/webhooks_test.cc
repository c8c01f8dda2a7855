#include "machine/telemetry/webhooks/webhooks.h"

#include <atomic>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/queue.h"
#include "machine/telemetry/events/event_journal.h"
#include "machine/telemetry/webhooks/webhook_dispatcher.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using Lines = std::vector<std::string>;

v1::AddWebhookRequest WebhookRequest(const std::string& name, const std::string& url = "",
                                     const std::string& secret = "0123456789abcdef") {
  v1::AddWebhookRequest request;
  request.set_name(name);
  request.set_url(url.empty() ? "http://" + name : url);
  request.set_secret(secret);
  request.mutable_selector()->add_kinds(v1::Event::KIND_CONTAINER);
  return request;
}

TEST(MakeSignedRequest, SignsTheIdTheTimeAndTheBody) {
  v1::Event event;
  event.set_id("a-1");
  const HttpRequest post =
      webhooks::MakeSignedRequest(WebhookRequest("one"), event, absl::FromUnixSeconds(7));
  EXPECT_EQ(post.body,
            R"({"id":"a-1","kind":"unspecified","status":"UNSPECIFIED","machine":"","cursor":""})");
  EXPECT_THAT(post.headers, Contains("Uc-Event-Id: a-1"));
  EXPECT_THAT(post.headers, Contains("Uc-Timestamp: 7"));
  // The signature comes from:
  // printf %s "a-1.7.$BODY" | openssl dgst -sha256 -hmac 0123456789abcdef
  EXPECT_THAT(post.headers,
              Contains("Uc-Signature: sha256="
                       "3837a094b54a953bf011f55f865196324611cfbb6091380c4849689572a26ffe"));
}

class WebhooksTest : public ::testing::Test {
 protected:
  absl::Status Add(const v1::AddWebhookRequest& request) {
    return webhooks::AddWebhook(*cluster_.mirror, request, absl::Now()).status();
  }

  absl::Status Remove(const Lines& names) {
    v1::RemoveWebhooksRequest request;
    request.mutable_names()->Add(names.begin(), names.end());
    return webhooks::RemoveWebhooks(*cluster_.mirror, request).status();
  }

  void AppendEvent(v1::Event::Kind kind = v1::Event::KIND_CONTAINER) {
    v1::Event event;
    event.set_kind(kind);
    event.mutable_time()->set_seconds(absl::ToUnixSeconds(absl::Now()) + 1);
    ASSERT_OK(journal_->Append({event}, {}));
  }

  // Starts a dispatcher with fake receivers. The receiver "bad" refuses posts while `broken_` is
  // set.
  std::unique_ptr<webhooks::WebhookDispatcher> StartDispatcher(store::Session& session) {
    const auto send = [this](const HttpRequest& request) -> absl::StatusOr<HttpResponse> {
      if (request.url == "http://bad" && broken_) return HttpResponse{.status = 503};
      const std::string& id = request.headers[3];
      accepted_.Push(request.url.substr(7) + id.substr(id.rfind('-')));
      return HttpResponse{.status = 204};
    };
    return std::make_unique<webhooks::WebhookDispatcher>(
        sources_, session, webhooks::WebhookDispatcher::Transport{send, absl::Microseconds(10)});
  }

  // Waits for `count` accepted posts. Each is returned as "good-2": the receiver, and the event's
  // number.
  Lines AwaitAccepted(size_t count) {
    const absl::Time deadline = absl::Now() + absl::Seconds(60);
    Lines accepted;
    while (accepted.size() < count && absl::Now() < deadline) {
      for (std::string& one : accepted_.PopAll(deadline)) accepted.push_back(std::move(one));
    }
    return accepted;
  }

  // Waits until the first webhook meets the condition, and returns whether it did.
  bool FirstWebhookReaches(const std::function<bool(const v1::WebhookInfo&)>& condition) const {
    return cluster_.Reaches(
        [&](const auto& view) { return condition(webhooks::ListWebhooks(view).webhooks(0)); });
  }

  ScratchFolder folder_;
  FakeCluster cluster_{2};
  const std::unique_ptr<events::EventJournal> journal_ =
      events::EventJournal::Open(folder_.path() + "/db").value();
  const events::EventSources sources_ = {
      .mirror = *cluster_.mirror,
      .machine_id = "id-m1",
      .read = [this](const std::string& id, const auto& request, const Cancellation& cancellation) {
        return id == "id-m1" ? journal_->Read(request, cancellation) : v1::JournalPage();
      }};
  std::atomic<bool> broken_ = true;
  Queue<std::string> accepted_;
};

TEST_F(WebhooksTest, RefusesBadInputWithoutRepeatingTheUrl) {
  const std::pair<v1::AddWebhookRequest, const char*> cases[] = {
      {WebhookRequest("A"), "name"},
      {WebhookRequest("a/b"), "name"},
      {WebhookRequest("", "http://a"), "name"},
      {WebhookRequest("a", "ftp://a/hunter2"), "URL"},
      {WebhookRequest("a", "a.test/hunter2"), "URL"},
      {WebhookRequest("a", "http:///hunter2"), "URL"},
      {WebhookRequest("a", "http://a:70000/hunter2"), "URL"},
      {WebhookRequest("a", "http://a/hunter2\r\nHost: b"), "URL"},
      {WebhookRequest("a", "http://a/" + std::string(2048, 'x')), "URL"},
      {WebhookRequest("a", "http://a", "hunter2"), "16 to 256 bytes"},
  };
  for (const auto& [request, problem] : cases) {
    const absl::Status status = Add(request);
    EXPECT_THAT(status, StatusIs(absl::StatusCode::kInvalidArgument, problem));
    EXPECT_FALSE(absl::StrContains(status.message(), "hunter2"));
  }
  EXPECT_THAT(cluster_.View().webhooks.rows, IsEmpty());
  EXPECT_THAT(cluster_.View().webhook_progress.rows, IsEmpty());
}

TEST_F(WebhooksTest, AddsListsAndRemoves) {
  ASSERT_OK(Add(WebhookRequest("a", "https://me:hunter2@[::1]:8443/in?x=@")));
  EXPECT_OK(Add(WebhookRequest("a", "https://me:hunter2@[::1]:8443/in?x=@")));
  EXPECT_THAT(Add(WebhookRequest("a")),
              StatusIs(absl::StatusCode::kAlreadyExists, "uc webhook rm a"));
  EXPECT_EQ(webhooks::ListWebhooks(cluster_.View()).webhooks(0).url(), "https://[::1]:8443/in?x=@");
  for (int i = 1; i < 20; ++i) ASSERT_OK(Add(WebhookRequest(absl::StrCat("b", i))));
  EXPECT_THAT(Add(WebhookRequest("c")),
              StatusIs(absl::StatusCode::kResourceExhausted, "at most 20"));
  EXPECT_THAT(Remove({"a", "c"}), StatusIs(absl::StatusCode::kNotFound, "\"c\""));
  EXPECT_OK(Remove({"a", "b1", "a"}));
  EXPECT_THAT(webhooks::ListWebhooks(cluster_.View()).webhooks(), SizeIs(18));
}

TEST_F(WebhooksTest, AFailingWebhookIsRetriedInOrderAndBlocksNoOther) {
  ASSERT_OK(Add(WebhookRequest("bad")));
  ASSERT_OK(Add(WebhookRequest("good")));
  store::Session session(*cluster_.mirror, "id-m1");
  const auto dispatcher = StartDispatcher(session);
  AppendEvent();
  AppendEvent(v1::Event::KIND_AGENT);
  AppendEvent();
  EXPECT_THAT(AwaitAccepted(2), ElementsAre("good-1", "good-3"));
  EXPECT_TRUE(FirstWebhookReaches([](const v1::WebhookInfo& bad) {
    return bad.failures() > 1 && bad.error() == "answered 503" && bad.machine() == "m1" &&
           bad.pending_id().ends_with("-1");
  }));
  broken_ = false;
  EXPECT_THAT(AwaitAccepted(2), ElementsAre("bad-1", "bad-3"));
  EXPECT_TRUE(FirstWebhookReaches([](const v1::WebhookInfo& bad) {
    return bad.delivered() == 2 && bad.failures() == 0 && bad.pending_id().empty();
  }));
}

TEST_F(WebhooksTest, NoMachineDeliversWhileWebhooksAreOffAndNoEventIsLost) {
  const auto set_enabled = [&](bool on) {
    v1::ClusterSettings settings = cluster_.View().settings.Get("");
    settings.mutable_policy()->set_webhooks(on);
    cluster_.Put(store::keys::kSettings, settings);
  };
  ASSERT_OK(Add(WebhookRequest("good")));
  store::Session session(*cluster_.mirror, "id-m1");
  const auto dispatcher = StartDispatcher(session);
  ASSERT_TRUE(FirstWebhookReaches(
      [](const v1::WebhookInfo& webhook) { return webhook.machine() == "m1"; }));
  set_enabled(false);
  ASSERT_TRUE(FirstWebhookReaches(
      [](const v1::WebhookInfo& webhook) { return webhook.off() && webhook.machine().empty(); }));
  AppendEvent();
  set_enabled(true);
  EXPECT_THAT(AwaitAccepted(1), ElementsAre("good-1"));
}

TEST_F(WebhooksTest, OneMachineDeliversAndAnotherGoesOnFromThere) {
  ASSERT_OK(Add(WebhookRequest("bad")));
  v1::EtcdMembers voters;
  for (const char* id : {"id-m1", "id-m2"}) voters.add_members()->set_machine_id(id);
  cluster_.Put(store::keys::kEtcdMembers, voters);
  store::Session first(*cluster_.mirror, "id-m1");
  store::Session second(*cluster_.mirror, "id-m2");
  broken_ = false;
  auto dispatcher = StartDispatcher(first);
  ASSERT_TRUE(FirstWebhookReaches(
      [](const v1::WebhookInfo& webhook) { return webhook.machine() == "m1"; }));
  const auto standby = StartDispatcher(second);
  AppendEvent();
  EXPECT_THAT(AwaitAccepted(1), ElementsAre("bad-1"));
  broken_ = true;
  AppendEvent();
  AppendEvent();
  ASSERT_TRUE(
      FirstWebhookReaches([](const v1::WebhookInfo& webhook) { return webhook.failures() > 0; }));
  dispatcher = nullptr;
  broken_ = false;
  EXPECT_THAT(AwaitAccepted(2), ElementsAre("bad-2", "bad-3"));
  EXPECT_TRUE(FirstWebhookReaches(
      [](const auto& webhook) { return webhook.machine() == "m2" && webhook.delivered() == 3; }));

  ASSERT_OK(Remove({"bad"}));
  EXPECT_TRUE(cluster_.Reaches([](const store::ClusterView& view) {
    return view.locks.rows.empty() && view.webhook_progress.rows.empty();
  }));
}

}  // namespace
}  // namespace uc::testing
