// What set-up decides without a host, and the files that it reads.
#include <random>
#include <string>
#include <vector>

#include "base/files.h"
#include "client/backup.h"
#include "client/setup/install.h"
#include "machine/host/process/build_id.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::StatusIs;
using Code = absl::StatusCode;

HostFacts HostWith(const std::string& lines) {
  return HostFacts::Parse(
      "Welcome!\nsystem Linux\narchitecture x86_64\nuser root 0\ntime 1000\n" + lines,
      absl::FromUnixSeconds(1000));
}

TEST(Installation, IsOfWhatIsMissingAndNoMore) {
  ASSERT_OK_AND_ASSIGN(const auto shell,
                       HostShell::Open(Connection::Local(), {}, Cancellation::Never()));
  const DaemonProgram program = {.architecture = "x86_64",
                                 .libraries = {"libc.so.6", "libcurl.so.4"}};
  const std::string some =
      "has dockerd\nhas wg\nhas nft\nhas iptables\nhas ip\nhas ca-certificates\n"
      "has kernel-wireguard\nhas libc.so.6\nhas tzdata\n";
  ASSERT_OK_AND_ASSIGN(const Installation installation,
                       PlanInstallation(*shell, HostWith(some + "has apt-get"), program, false));
  EXPECT_THAT(installation.Missing(), ElementsAre("restic", "libcurl.so.4"));
  EXPECT_THAT(installation.needs.back().packages, ElementsAre("libcurl4t64", "libcurl4"));

  EXPECT_THAT(PlanInstallation(*shell, HostWith(some), program, true),
              StatusIs(Code::kFailedPrecondition, "it lacks haproxy, libcurl.so.4"));
  ASSERT_OK_AND_ASSIGN(const Installation with_ingress,
                       PlanInstallation(*shell, HostWith(some + "has apt-get"), program, true));
  EXPECT_THAT(with_ingress.Missing(), ElementsAre("haproxy", "caddy", "restic", "libcurl.so.4"));
  EXPECT_THAT(PlanInstallation(*shell, HostWith("architecture aarch64"), program, true),
              StatusIs(Code::kFailedPrecondition, "its CPU is aarch64"));
}

TEST(Installation, NeedsTheGlibcOfItsProgram) {
  ASSERT_OK_AND_ASSIGN(const auto shell,
                       HostShell::Open(Connection::Local(), {}, Cancellation::Never()));
  const DaemonProgram program = {.architecture = "x86_64", .glibc_version = "2.34"};
  EXPECT_THAT(PlanInstallation(*shell, HostWith("version glibc 2.31"), program, true),
              StatusIs(Code::kFailedPrecondition, "it has glibc 2.31"));
  EXPECT_THAT(PlanInstallation(*shell, HostWith(""), program, true),
              StatusIs(Code::kFailedPrecondition, "it has no glibc"));
  EXPECT_OK(PlanInstallation(*shell, HostWith("version glibc 2.34\nhas apt-get"), program, true));
}

TEST(DaemonProgram, IsChosenByTheCpu) {
  const testing::ScratchFolder folder;
  ASSERT_OK_AND_ASSIGN(const DaemonProgram own, DaemonProgram::Load("/proc/self/exe"));
  const auto put = [&](const std::string& name, char elf_machine) {
    std::string bytes = own.bytes;
    bytes[18] = elf_machine;
    return WriteFileAtomically(folder.path() + name, bytes);
  };
  ASSERT_OK(MakeFolders(folder.path() + "/bin"));
  ASSERT_OK(MakeFolders(folder.path() + "/lib/uc"));
  ASSERT_OK(put("/bin/ucd", 62));
  ASSERT_OK_AND_ASSIGN(const DaemonProgram program,
                       DaemonProgram::Load(folder.path() + "/bin/ucd"));
  EXPECT_EQ(program.For("amd64")->path, program.path);
  EXPECT_THAT(program.For("aarch64"), StatusIs(Code::kFailedPrecondition, "the package ucd-arm64"));
  ASSERT_OK(put("/lib/uc/ucd-arm64", static_cast<char>(183)));
  for (const char* cpu : {"aarch64", "arm64"}) {
    ASSERT_OK_AND_ASSIGN(const DaemonProgram other, program.For(cpu));
    EXPECT_EQ(other.architecture, "aarch64");
  }
  ASSERT_OK(put("/bin/ucd-arm64", 62));
  EXPECT_THAT(program.For("arm64"), StatusIs(Code::kFailedPrecondition, "ucd-arm64 is for x86_64"));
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
  EXPECT_EQ(program.build, process::BuildId());
  EXPECT_THAT(program.libraries, Contains("libc.so.6"));
  EXPECT_THAT(program.glibc_version, ::testing::StartsWith("2.3"));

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
