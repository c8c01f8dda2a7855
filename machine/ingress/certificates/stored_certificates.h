// The rows of the store that concern certificates, copied out of the mirror and parsed.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "absl/time/time.h"
#include "machine/cluster/store/mirror.h"
#include "machine/host/tls/site_certificates.h"
#include "machine/ingress/certificates/schedule.h"
#include "uc/v1/ingress.pb.h"

namespace uc::certificates {

struct Certificate {
  tls::ChainAndKey pem;
  tls::CertificateInfo facts;
};

// Remembers what each chain says, because parsing one takes far longer than looking it up. Not
// thread-safe.
class ChainParser {
 public:
  // Returns null if the chain holds no certificate. The pointer is valid until the next Sweep.
  const tls::CertificateInfo* Parse(const std::string& chain);

  // Forgets the chains that were not asked for since the last call.
  void Sweep();

 private:
  struct Parsed {
    absl::StatusOr<tls::CertificateInfo> facts;
    bool used = false;
  };

  std::unordered_map<std::string, Parsed> parsed_;
};

// The certificates that users have added, indexed by the hostnames that they list.
class AddedIndex {
 public:
  void Add(const std::string& name, Certificate certificate);

  // Returns the name of the certificate that serves `hostname` at `time`, or an empty string. One
  // that lists the hostname itself beats a wildcard, and then the one that lasts longest wins.
  std::string Choose(const std::string& hostname, absl::Time time) const;

  const std::map<std::string, Certificate>& by_name() const { return by_name_; }

 private:
  std::map<std::string, Certificate> by_name_;
  // The name of the longest-lasting certificate that lists each hostname.
  std::map<std::string, std::string> by_hostname_;
};

struct StoredCertificates {
  // Returns an empty record if the store has none.
  const v1::CertificateRecord& Record(const std::string& order) const;
  OrderState StateOf(const std::string& order) const;
  // Returns when the order's certificate has to be obtained or renewed, whatever holds that back.
  absl::Time RenewalTime(const std::string& order, ChainParser& parser) const;
  // Returns the orders of the listed domains, which are placed even while no site needs them.
  std::set<std::string> ListedWildcards() const;

  v1::AcmeSettings acme;
  v1::DnsChallenge dns;
  uint64_t generation = 0;
  v1::IngressKeys keys;
  std::map<std::string, v1::CertificateRecord> records;
  AddedIndex added;
};

StoredCertificates ReadStoredCertificates(const store::Mirror& mirror, ChainParser& parser);

}  // namespace uc::certificates
