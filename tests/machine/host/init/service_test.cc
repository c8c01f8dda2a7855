// This program doubles as a small ucd, which the tests install in a sandbox with its own /etc.
#include "machine/host/init/service.h"

#include <sys/stat.h>

#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "machine/host/init/definitions.h"
#include "machine/host/init/supervisor.h"
#include "machine/host/init/watchdog.h"
#include "machine/host/process/sockets.h"
#include "tests/machine/host/process/fakes/sandbox.h"

namespace uc {
namespace {

using testing::Eventually;
using ::testing::HasSubstr;
using testing::StatusIs;

// Acts as the daemon: replies to each caller with this pid, followed by what the caller sent.
absl::Status Serve() {
  if (PathExists("/run/broken")) return absl::DataLossError("the disk is on fire");
  const init::Heartbeat heartbeat(init::TakeNotifySocket());
  unlink(init::DaemonSocketPath().c_str());
  umask(077);
  UC_ASSIGN_OR_RETURN(
      const Fd listener,
      process::Listen(*process::SocketAddress::Unix(init::DaemonSocketPath()), SOCK_STREAM));
  while (true) {
    const Fd caller(accept(listener.get(), nullptr, nullptr));
    std::string reply = absl::StrCat(getpid());
    for (char byte = 0; read(caller.get(), &byte, 1) == 1;) reply += byte;
    send(caller.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
  }
}

absl::Status RunCommand(const std::string& command) {
  if (command == "serve") return Serve();
  if (command == "supervise") return init::Supervise();
  if (command == "install") return init::Install();
  if (command == "install-hastily") return init::Install(absl::Seconds(2));
  return init::DialStdio();
}

TEST(DefinitionsTest, SystemdAcceptsTheUnit) {
  REQUIRE_OR_SKIP(FindProgram("systemd-analyze").ok(), "needs systemd-analyze");
  const testing::ScratchFolder folder;
  const std::string unit = folder.Write("ucd.service", init::SystemdUnit("/bin/true"));
  ASSERT_OK_AND_ASSIGN(const RunResult result, RunProgram({"systemd-analyze", "verify", unit}));
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(result.err, ::testing::Not(HasSubstr("ucd.service")));
}

TEST(DefinitionsTest, OnlyPlainProgramPathsAreAccepted) {
  EXPECT_OK(init::CheckProgramPath("/opt/uc-1.0/ucd"));
  for (const char* path : {"ucd", "/my tools/ucd", "/a/%n", "/a/$HOME", "/a\n/b"}) {
    EXPECT_THAT(init::CheckProgramPath(path),
                StatusIs(absl::StatusCode::kInvalidArgument, "copy it"));
  }
}

// Runs the service commands in a sandbox whose /etc, /var/lib and /var/log are private.
class ServiceTest : public ::testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_SANDBOXES();
    auto host = std::make_unique<testing::Sandbox>();
    ASSERT_OK(host->Shell(absl::Substitute(R"(
        mkdir /run/bin /run/etc /run/work
        cp $0 /run/bin/ucd
        mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/work /etc
        rm -f /etc/init.d/ucd /etc/default/ucd /etc/systemd/system/ucd.service
        mount -t tmpfs tmpfs /var/lib
        mount -t tmpfs tmpfs /var/log)",
                                           ShellQuote(init::OwnProgramPath().value()))));
    host_ = std::move(host);
  }

  void TearDown() override {
    if (host_) {
      EXPECT_OK(Shell("[ ! -e /etc/init.d/ucd ] || /etc/init.d/ucd stop"));
    }
  }

  absl::StatusOr<std::string> Shell(const std::string& script) {
    return host_->Shell("PATH=/run/bin:$PATH\n" + script);
  }

  // Returns the daemon's pid, or an empty string if no daemon answers.
  std::string DaemonPid() { return Shell("ucd dial-stdio").value_or(""); }

  std::unique_ptr<testing::Sandbox> host_;
};

TEST_F(ServiceTest, InstallRestartsTheDaemonOnlyForAChange) {
  ASSERT_OK(Shell("ucd install; getent group uc; /etc/init.d/ucd status"));
  std::string pid = DaemonPid();
  ASSERT_NE(pid, "");
  ASSERT_OK(Shell("cd /run/bin; cp ucd new; mv new ucd; ucd install"));
  EXPECT_EQ(DaemonPid(), pid);

  for (const std::string change :
       {"cd /run/bin; cp ucd new; echo >>new; mv new ucd", "echo '# old' >>/etc/init.d/ucd"}) {
    ASSERT_OK(Shell(change + "; ucd install"));
    const std::string former = std::exchange(pid, DaemonPid());
    EXPECT_THAT(pid, ::testing::Not(::testing::AnyOf("", former))) << change;
  }
}

TEST_F(ServiceTest, OneSupervisorRestartsTheDaemonUntilItIsStopped) {
  ASSERT_OK(Shell("ucd install"));
  EXPECT_THAT(Shell("ucd supervise"),
              StatusIs(absl::StatusCode::kUnknown, "another ucd supervise"));
  const std::string first = DaemonPid();
  ASSERT_OK(Shell("kill -9 " + first));
  EXPECT_TRUE(Eventually([&] {
    const std::string pid = DaemonPid();
    return !pid.empty() && pid != first;
  }));
  EXPECT_THAT(Shell("cat /var/log/uc/ucd.log").value_or(""), HasSubstr("ended by signal 9"));

  ASSERT_OK(Shell("/etc/init.d/ucd stop"));
  EXPECT_THAT(Shell("/etc/init.d/ucd status"), StatusIs(absl::StatusCode::kUnknown, "exited 3"));
  EXPECT_THAT(Shell("ucd dial-stdio"), StatusIs(absl::StatusCode::kUnknown, "ucd is not running"));
}

TEST_F(ServiceTest, AFailedStartShowsTheLogAndTheNextInstallFinishes) {
  EXPECT_THAT(Shell("touch /run/broken; ucd install-hastily"),
              StatusIs(absl::StatusCode::kUnknown, "ucd did not start. The end of its log"));
  EXPECT_TRUE(Eventually([&] {
    return absl::StrContains(Shell("ucd install-hastily").status().message(),
                             "the disk is on fire");
  }));
  ASSERT_OK(Shell("rm /run/broken; ucd install"));
  EXPECT_NE(DaemonPid(), "");
}

TEST_F(ServiceTest, DialStdioCopiesBothWaysAndUnprivilegedUsersGetAdvice) {
  ASSERT_OK(Shell("ucd install"));
  EXPECT_EQ(Shell("printf ' hello' | ucd dial-stdio").value_or(""), DaemonPid() + " hello");
  const std::string as_nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups ";
  EXPECT_THAT(Shell(as_nobody + "ucd dial-stdio"),
              StatusIs(absl::StatusCode::kUnknown, "usermod -aG uc"));
  EXPECT_THAT(Shell(as_nobody + "ucd install"), StatusIs(absl::StatusCode::kUnknown, "needs root"));
}

}  // namespace
}  // namespace uc

int main(int argc, char** argv) {
  if (argc == 2 && argv[1][0] != '-') {
    const absl::Status status = uc::RunCommand(argv[1]);
    if (!status.ok()) std::cerr << status.message() << "\n";
    return status.ok() ? 0 : 1;
  }
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
