#include "client/client.h"

#include <sys/stat.h>

#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "base/threads.h"
#include "tests/client/sdk_fixture.h"

namespace uc {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::StatusIs;

class Connections : public Sdk {
 protected:
  // Makes a stand-in for ssh, which logs its arguments and then runs `script`.
  DialOptions Ssh(const std::string& script) {
    const std::string path =
        folder_.Write("ssh", absl::StrCat("#!/bin/sh\necho \"$*\" >>\"$0.log\"\n", script, "\n"));
    chmod(path.c_str(), 0700);
    return {.ssh_program = path};
  }

  Connection Nowhere() const { return {.unix_socket = folder_.path() + "/none"}; }
};

TEST_F(Connections, TriesConnectionsInTurn) {
  Client client = ClientOf({Nowhere(), m1_.connection(), m2_.connection()});
  ASSERT_OK_AND_ASSIGN(auto cluster, client.GetCluster());
  EXPECT_EQ(cluster.machine().name(), "m1");
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("is ucd running?")));

  m1_.Stop();
  ASSERT_OK_AND_ASSIGN(cluster, client.GetCluster());
  EXPECT_EQ(cluster.machine().name(), "m2");

  m2_.Stop();
  EXPECT_THAT(client.GetCluster(), StatusIs(Code::kUnavailable, "cannot reach any machine"));
}

TEST_F(Connections, PrefersAMachineThatIsInTouchAndIsTheSavedOne) {
  const testing::ScriptedDaemon reset(folder_.path() + "/reset.sock");
  Connection replaced = m2_.connection();
  replaced.machine_id = "another";
  m1_.Always("GetCluster", Reply::Of({"machine { name: 'm1' } detached: true"}));
  const auto answerer = [&](const std::vector<Connection>& connections) {
    const auto cluster = ClientOf(connections).GetCluster();
    return cluster.ok() ? cluster->machine().name() : "nobody";
  };
  EXPECT_EQ(answerer({reset.connection(), m1_.connection(), m2_.connection()}), "m2");
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("no cluster"), HasSubstr("out of touch")));
  EXPECT_EQ(answerer({replaced, m1_.connection(), Nowhere()}), "m1");
  EXPECT_EQ(answerer({replaced, reset.connection()}), "nobody");
}

TEST_F(Connections, RepeatsARemovalButNotARecovery) {
  m1_.Always("RemoveMachine", Reply::Error(down_));
  m2_.Always("RemoveMachine", Reply::Error(absl::NotFoundError("no machine")));
  EXPECT_OK(ClientOf({m1_.connection(), m2_.connection()}).RemoveMachine({}));
  EXPECT_THAT(ClientOf({m2_.connection()}).RemoveMachine({}), StatusIs(Code::kNotFound, ""));

  m1_.Always("Recover", Reply::Error(down_));
  EXPECT_THAT(ClientOf({m1_.connection(), m2_.connection()}).Recover({}),
              StatusIs(Code::kUnavailable, "going down"));
  EXPECT_EQ(m1_.Count("Recover") + m2_.Count("Recover"), 1);
}

TEST_F(Connections, RepeatsACancellationButNotAResumption) {
  for (const char* call : {"CancelRollout", "ResumeRollout"}) {
    m1_.Always(call, Reply::Error(down_));
    m2_.Always(call, Reply::Of());
  }
  EXPECT_OK(ClientOf({m1_.connection(), m2_.connection()}).CancelRollout({}));
  EXPECT_THAT(ClientOf({m1_.connection(), m2_.connection()}).ResumeRollout({}),
              StatusIs(Code::kUnavailable, "going down"));
}

TEST_F(Connections, TakesABackupFromADaemonThatCannotStreamIt) {
  m1_.Always("GetBackup", Reply::Of({"current: true"}));
  EXPECT_TRUE(ClientOf({m1_.connection()}).GetBackup().value().current());
}

TEST_F(Connections, ThreadsShareOneSshProcess) {
  REQUIRE_OR_SKIP(FindProgram("python3").ok(), "needs python3");
  const std::string relay = folder_.Write("relay.py", R"(
import os, select, socket, sys
daemon = socket.socket(socket.AF_UNIX)
daemon.connect(sys.argv[1])
while True:
    source = select.select([0, daemon.fileno()], [], [])[0][0]
    data = os.read(source, 65536)
    if not data:
        break
    os.write(daemon.fileno() if source == 0 else 1, data)
)");
  Client client =
      ClientOf({{.ssh = "me@host:2222", .ssh_key_file = "/key"}},
               Ssh(absl::StrCat("exec python3 ", relay, " ", m1_.connection().unix_socket)));
  TaskGroup callers;
  for (int i = 0; i < 4; ++i) {
    callers.Run([&](const Cancellation&) { EXPECT_OK(client.GetCluster()); });
  }
  callers.Wait();
  ASSERT_OK_AND_ASSIGN(const std::string log, ReadFile(folder_.path() + "/ssh.log"));
  EXPECT_EQ(std::count(log.begin(), log.end(), '\n'), 1);
  EXPECT_THAT(log, HasSubstr("-i /key -l me -p 2222 -- host sh -c"));
  EXPECT_THAT(log, Not(HasSubstr("StrictHostKeyChecking")));
}

TEST_F(Connections, SaysWhySshFailed) {
  for (const auto& [script, reason] :
       {std::pair("echo 'Permission denied (publickey).' >&2; exit 255",
                  "cannot reach host: Permission denied (publickey)."),
        std::pair("echo 'error while loading shared libraries: libx' >&2; exit 127", "libx"),
        std::pair("exit 127", "ucd is not installed"),
        std::pair("echo Welcome; exec cat", "start-up files")}) {
    EXPECT_THAT(ClientOf({{.ssh = "host"}}, Ssh(script)).GetCluster(),
                StatusIs(Code::kUnavailable, reason));
  }
}

TEST_F(Connections, ACallIsCancelledWhileAnotherConnects) {
  const DialOptions ssh = Ssh("exec sleep 600");
  Client client = ClientOf({{.ssh = "far"}}, ssh);
  TaskGroup first;
  first.Run([&](const Cancellation& stopping) {
    EXPECT_THAT(client.GetCluster(stopping), StatusIs(Code::kCancelled, ""));
  });
  while (!PathExists(ssh.ssh_program + ".log")) std::this_thread::yield();
  Cancellation second;
  second.Cancel();
  EXPECT_THAT(client.GetCluster(second), StatusIs(Code::kCancelled, ""));
}

}  // namespace
}  // namespace uc
