// What set-up decides without a host, and the files that it reads.
#include <random>
#include <string>
#include <vector>

#include "base/build_id.h"
#include "base/package_scripts.h"
#include "base/subprocess.h"
#include "client/backup.h"
#include "client/setup/install.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::StatusIs;
using Code = absl::StatusCode;

HostFacts HostWith(const std::string& lines) {
  return HostFacts::Parse(
      "Welcome!\nsystem Linux\narchitecture x86_64\nuser root 0\ntime 1000\n" + lines,
      absl::FromUnixSeconds(1000));
}

HostRequirements Demands() {
  return {.network = *Ipv4Prefix::Parse("10.210.0.0/16"), .wireguard_port = 51820};
}

TEST(HostCheck, NamesEachObstacle) {
  for (const auto& [lines, obstacle] : std::vector<std::pair<std::string, std::string>>{
           {"system Darwin", "runs Darwin"},
           {"has uncloud\ntcp 0050", "uncloud runs there"},
           {"tcp 0050", "TCP port 80 "},
           {"tcp 01BB", "TCP port 443 "},
           {"has haproxy", "needs HAProxy 2.6 or later"},
           {"udp CA6C", "UDP port 51820 "},
           {"route 0007D20A 00FFFFFF", "uses 10.210.7.0/24"},
           {"time 1120", "2m ahead"},
           {"time 880", "2m behind"}}) {
    EXPECT_THAT(FindHostProblems(HostWith(lines), Demands()), ElementsAre(HasSubstr(obstacle)));
  }
}

TEST(HostCheck, PassesWhatDoesNoHarm) {
  for (const char* lines : {"tcp 0016\nudp 0050\ntime 1030", "has mesh\ntcp 0050\nudp CA6C",
                            "has unfinished-caddy\ntcp 0050", "has haproxy\nhas fit-haproxy",
                            "has haproxy\nhas unfinished-packages", "route 0000000A 000000FF",
                            "route 00000000 00000000"}) {
    EXPECT_THAT(FindHostProblems(HostWith(lines), Demands()), IsEmpty()) << lines;
  }
  HostRequirements no_ingress = Demands();
  no_ingress.ingress = false;
  EXPECT_THAT(FindHostProblems(HostWith("tcp 0050"), no_ingress), IsEmpty());
}

TEST(Installation, IsOfWhatIsMissingAndNoMore) {
  ASSERT_OK_AND_ASSIGN(const auto shell,
                       HostShell::Open(Connection::Local(), {}, Cancellation::Never()));
  const DaemonProgram program = {.architecture = "x86_64",
                                 .libraries = {"libc.so.6", "libcurl.so.4"}};
  const std::string some =
      "has dockerd\nhas wg\nhas nft\nhas iptables\nhas ip\nhas ca-certificates\n"
      "has kernel-wireguard\nhas libc.so.6\n";
  ASSERT_OK_AND_ASSIGN(const Installation installation,
                       PlanInstallation(*shell, HostWith(some + "has apt-get"), program, false));
  EXPECT_THAT(installation.Missing(), ElementsAre("etcd", "libcurl.so.4"));
  EXPECT_THAT(installation.needs.back().packages, ElementsAre("libcurl4t64", "libcurl4"));

  EXPECT_THAT(PlanInstallation(*shell, HostWith(some), program, true),
              StatusIs(Code::kFailedPrecondition, "it lacks etcd, haproxy, libcurl.so.4"));
  ASSERT_OK_AND_ASSIGN(const Installation with_ingress,
                       PlanInstallation(*shell, HostWith(some + "has apt-get"), program, true));
  EXPECT_THAT(with_ingress.Missing(), ElementsAre("etcd", "haproxy", "caddy", "libcurl.so.4"));
  EXPECT_THAT(PlanInstallation(*shell, HostWith("architecture aarch64"), program, true),
              StatusIs(Code::kFailedPrecondition, "its CPU is aarch64"));
}

TEST(Installation, AcceptsOnlyARecentHaproxyWithLua) {
  const auto accepts = [](const std::string& version, const std::string& features) {
    const std::string fakes = R"(haproxy() { printf '%s\n' "$version" "$features"; }; id() { :; })";
    return RunChecked({"sh", "-euc", fakes + kCheckHaproxyScript},
                      {.environment = {{"version", version}, {"features", features}}})
        .ok();
  };
  const std::string lua = "Built with Lua version : Lua 5.3.6";
  EXPECT_TRUE(accepts("HAProxy version 2.6.12-1+deb12u4 2023/03/28", lua));
  EXPECT_TRUE(accepts("HAProxy version 3.0-dev1", lua));
  EXPECT_FALSE(accepts("HAProxy version 2.4.24-0ubuntu0.22.04.1", lua));
  EXPECT_FALSE(accepts("HA-Proxy version 1.8.19", lua));
  EXPECT_FALSE(accepts("HAProxy version 2.8.5", "Built with PCRE2"));
}

TEST(HostShell, KeepsWordsWholeAndQuotesErrors) {
  ASSERT_OK_AND_ASSIGN(const auto shell,
                       HostShell::Open(Connection::Local(), {}, Cancellation::Never()));
  EXPECT_EQ(shell->RunScript("cat; printf '[%s]' \"$@\"", {"a b", "", "$(x)'"}).value_or("failed"),
            "[a b][][$(x)']");
  EXPECT_THAT(shell->RunScript("echo why >&2; false; true"),
              StatusIs(Code::kFailedPrecondition, "why"));
}

TEST(DaemonProgram, ReadsAProgramWithoutRunningIt) {
  ASSERT_OK_AND_ASSIGN(const DaemonProgram program, DaemonProgram::Load("/proc/self/exe"));
  EXPECT_EQ(program.build, BuildId());
  EXPECT_THAT(program.libraries, Contains("libc.so.6"));

  EXPECT_THAT(DaemonProgram::Parse("#!/bin/sh\n"),
              StatusIs(Code::kInvalidArgument, "not a program"));
  std::mt19937 random(1);
  for (int i = 0; i < 200; ++i) {
    std::string start = program.bytes.substr(0, 1 + random() % 64);
    start[random() % start.size()] = static_cast<char>(random());
    EXPECT_FALSE(DaemonProgram::Parse(start).ok());
  }
}

TEST(BackupFile, WithAPassphraseShowsNothingAndOpensOnlyWithIt) {
  v1::Backup backup;
  backup.mutable_keys()->set_ca_key("the authority's key");
  ASSERT_OK_AND_ASSIGN(const std::string bytes, EncryptBackup(backup, "open sesame"));
  EXPECT_THAT(bytes, ::testing::Not(HasSubstr("authority")));
  EXPECT_EQ(DecodeBackup(bytes, "open sesame")->keys().ca_key(), "the authority's key");
  EXPECT_THAT(DecodeBackup(bytes), StatusIs(Code::kUnauthenticated, "has a passphrase"));
  EXPECT_THAT(DecodeBackup(bytes, "other"), StatusIs(Code::kPermissionDenied, "wrong"));
  EXPECT_THAT(DecodeBackup(bytes + "x", "open sesame"), StatusIs(Code::kDataLoss, "damaged"));
  EXPECT_THAT(EncryptBackup(backup, ""), StatusIs(Code::kInvalidArgument, "empty"));
}

TEST(BackupFile, RefusesEveryCutAndEveryChangedBit) {
  v1::Backup backup;
  backup.set_format(1);
  (*backup.mutable_store()->mutable_entries())["a key"] = std::string("a \n\0value", 9);
  const std::string bytes = EncodeBackup(backup);
  ASSERT_OK_AND_ASSIGN(const v1::Backup decoded, DecodeBackup(bytes));
  EXPECT_EQ(decoded.DebugString(), backup.DebugString());

  for (size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_FALSE(DecodeBackup(bytes.substr(0, i)).ok()) << i;
    for (int bit = 0; bit < 8; ++bit) {
      std::string changed = bytes;
      changed[i] = static_cast<char>(changed[i] ^ (1 << bit));
      EXPECT_FALSE(DecodeBackup(changed).ok()) << i;
    }
  }
  EXPECT_THAT(DecodeBackup("services: {}"), StatusIs(Code::kInvalidArgument, "not a backup"));
  EXPECT_THAT(DecodeBackup("uc-backup 3\n"), StatusIs(Code::kFailedPrecondition, "newer uc"));
}

}  // namespace
}  // namespace uc
