#include "machine/ingress/certificates/internal_issuer.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/status.h"

namespace uc::certificates {
namespace {

// The file has a checksum, the root, and then each certificate and its key. All but the checksum
// are in PEM, which has no empty line, and one follows each of them.
constexpr char kBlockEnd[] = "\n\n";

}  // namespace

InternalIssuer::InternalIssuer(std::string path) : path_(std::move(path)) {
  const std::pair<std::string, std::string> file =
      absl::StrSplit(ReadFile(path_).value_or(""), absl::MaxSplits(kBlockEnd, 1));
  if (file.first != Sha256Hex(file.second)) return;
  const std::vector<std::string> blocks = absl::StrSplit(file.second, kBlockEnd);
  root_ = blocks.front() + "\n";
  for (size_t i = 1; i + 1 < blocks.size(); i += 2) {
    const tls::ChainAndKey pem = {blocks[i] + "\n", blocks[i + 1] + "\n"};
    const auto facts = tls::DescribeCertificate(pem.chain);
    if (facts.ok() && !facts->hostnames.empty()) issued_[facts->hostnames.front()] = {pem, *facts};
  }
}

absl::StatusOr<Certificate> InternalIssuer::Get(const tls::ChainAndKey& root,
                                                const std::string& hostname, absl::Time now) {
  if (root.chain.empty()) return absl::UnavailableError("the cluster has no root yet");
  if (root.chain != root_) {
    root_ = root.chain;
    issued_.clear();
  }
  const auto found = issued_.find(hostname);
  if (found != issued_.end() && now >= found->second.facts.not_before &&
      now < found->second.facts.RenewalTime()) {
    return found->second;
  }
  Certificate certificate;
  UC_ASSIGN_OR_RETURN(certificate.pem, tls::IssueSiteCertificate(root, hostname, now));
  UC_ASSIGN_OR_RETURN(certificate.facts, tls::DescribeCertificate(certificate.pem.chain));
  unsaved_ = true;
  return issued_[hostname] = certificate;
}

absl::Status InternalIssuer::Save(const SecureHostnames& hostnames) {
  if (!std::exchange(unsaved_, false)) return absl::OkStatus();
  std::erase_if(issued_, [&](const auto& entry) { return !hostnames.contains(entry.first); });
  std::string blocks = root_ + "\n";
  for (const auto& [hostname, certificate] : issued_) {
    absl::StrAppend(&blocks, certificate.pem.chain, "\n", certificate.pem.key, "\n");
  }
  return WriteFileAtomically(path_, absl::StrCat(Sha256Hex(blocks), kBlockEnd, blocks));
}

}  // namespace uc::certificates
