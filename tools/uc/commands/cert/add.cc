// `uc cert add` stores a certificate of the user's own, which all machines then serve.
#include "base/files.h"
#include "client/certificates.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

constexpr size_t kMaxCertificateFileBytes = 256 << 10;

absl::StatusOr<std::string> ReadPem(Session& session, const std::string& path) {
  if (path != "-") {
    UC_ASSIGN_OR_RETURN(const std::string bytes,
                        ReadFile(session.PathOf(path), kMaxCertificateFileBytes));
    return PemText(bytes, path);
  }
  UC_ASSIGN_OR_RETURN(const std::string bytes, session.ReadInput(kMaxCertificateFileBytes + 1));
  if (bytes.size() <= kMaxCertificateFileBytes) return PemText(bytes, "/dev/stdin");
  return absl::InvalidArgumentError("standard input is over the limit of 256 KiB");
}

absl::StatusOr<ExitCode> RunCertAdd(Session& session, const Words& files) {
  // The daemon finds the chain and the key wherever they are.
  std::string pem;
  for (const std::string& path : files) {
    UC_ASSIGN_OR_RETURN(const std::string text, ReadPem(session, path));
    absl::StrAppend(&pem, text, "\n");
  }
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  Certificates certificates(*client);
  const auto added = certificates.Add(pem, "", session.cancellation());
  if (absl::IsInvalidArgument(added.status())) {
    return Annotate(added.status(), absl::StrJoin(files, ", "));
  }
  if (!added.ok()) return session.Unfinished(added.status());
  if (const absl::Status served = certificates.AwaitServed(*added, session.cancellation());
      !served.ok()) {
    return session.PartlyDone(absl::StrCat("the certificate is stored, but ", served.message()));
  }
  const Words hostnames(added->hostnames().begin(), added->hostnames().end());
  const Words sites(added->sites().begin(), added->sites().end());
  const absl::Time end = FromProto(added->expires_at());
  session.Print(
      {{"name", added->name()},
       {"hostnames", hostnames},
       {"issuer", added->issuer()},
       {"fingerprint", added->fingerprint()},
       {"expires_at", absl::FormatTime("%FT%TZ", end, absl::UTCTimeZone())},
       {"sites", sites}},
      PrintableLines(absl::StrCat(
          "Added ", added->name(), ", which is valid until ",
          absl::FormatTime("%F", end, absl::UTCTimeZone()), " and is not renewed for you.\n",
          sites.empty() ? "It serves no site yet. It is for " + absl::StrJoin(hostnames, ", ")
                        : "It serves " + absl::StrJoin(sites, ", "),
          ".\n")));
  return kDone;
}

}  // namespace

void DeclareCertAdd(Syntax parent) {
  auto [command, files] =
      parent.Command("add", "Add or replace a certificate of your own", RunCertAdd);
  command.Examples({"uc cert add fullchain.pem privkey.pem", "uc cert add site.pem"});
  command
      .Many("FILE", "", files, "The chain and the key in PEM, in one file or several; - is stdin")
      .Required();
  command.Format();
}

}  // namespace uc::cli
