// tests/e2e/machines/test_upgrade.py tests the hand-over itself, with the released daemon's Caddy.
#include "machine/ingress/handover/handover.h"

#include "base/files.h"
#include "machine/host/process/managed_process.h"
#include "machine/ingress/handover/visitors.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

class UnusedDns final : public dns::Server {
  void SetRoutes(std::shared_ptr<const routes::RoutingTable>) override { ADD_FAILURE(); }
  void PauseIngressLookups(absl::Duration) override { ADD_FAILURE(); }
};

TEST(HandoverTest, EndsACaddyThatDoesNotRespondAndDeletesOnlyItsFiles) {
  const testing::ScratchFolder folder;
  const process::Folders folders = {.data = folder.path() + "/data",
                                    .run = folder.path() + "/run",
                                    .log = folder.path() + "/log"};
  EXPECT_FALSE(handover::IsPending(folders));
  for (const char* path : {"/data/caddy/keys", "/run/caddy/certificates", "/run/caddy-snippets"}) {
    ASSERT_OK(MakeFolders(folder.path() + path));
  }
  ASSERT_OK(process::ManagedProcess::Start({.name = "caddy",
                                            .run_folder = folders.run,
                                            .log_folder = folders.log,
                                            .argv =
                                                [] {
                                                  return std::vector<std::string>{"sleep", "600"};
                                                }})
                .status());
  EXPECT_TRUE(handover::IsPending(folders));

  UnusedDns dns;
  ASSERT_OK(handover::Finish(folders, dns, Cancellation::Never()));
  EXPECT_FALSE(handover::IsPending(folders));
  EXPECT_FALSE(PathExists(folders.data + "/caddy"));
  EXPECT_FALSE(PathExists(folders.run + "/caddy"));
  EXPECT_TRUE(PathExists(folders.run + "/caddy-snippets"));
  EXPECT_OK(handover::Finish(folders, dns, Cancellation::Never()));
}

TEST(HandoverTest, OnlyAConnectionAcceptedOnASitesPortIsAVisitor) {
  constexpr char kTable[] = R"(
  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
   0: 00000000:0050 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 10 1
   1: 0100D27F:03FB 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 11 1
   2: 0100D27F:03FB 0100007F:9C40 01 00000000:00000000 00:00000000 00000000     0        0 12 1
   3: 0100D20A:9C41 0200D20A:0050 01 00000000:00000000 00:00000000 00000000     0        0 13 1
   0: 0000FFFF0000010200C0:0050 0000FFFF0000020200C0:9C42 01 0:0 0:0 0 0 0 14 1
)";
  EXPECT_FALSE(handover::HasVisitors(kTable, {"10", "11", "12", "13"}));
  EXPECT_TRUE(handover::HasVisitors(kTable, {"14"}));
}

}  // namespace
}  // namespace uc
