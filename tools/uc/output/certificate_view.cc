#include "tools/uc/output/certificate_view.h"

#include <map>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "proto/convert.h"
#include "tools/uc/output/text.h"

namespace uc::cli {
namespace {

// `name` is that of the added certificate, if it is known.
void AddCertificateRow(const v1::InspectIngressResponse::Certificate& one, const std::string& state,
                       const std::string& name, CertificateList& list) {
  const auto expiry = [&](const char* format) {
    if (!one.has_expires_at()) return std::string();
    return absl::FormatTime(format, FromProto(one.expires_at()), absl::UTCTimeZone());
  };
  const std::string source = EnumWord(one.source());
  list.rows.push_back({one.hostname(), state,
                       name.empty() ? source : absl::StrCat(source, " as ", name),
                       one.internal() ? "internal" : one.issuer(), expiry("%F"), one.problem()});
  list.json.push_back({{"hostname", one.hostname()},
                       {"state", state},
                       {"source", source},
                       {"internal", one.internal()},
                       {"issuer", one.issuer()},
                       {"fingerprint", one.fingerprint()},
                       {"expires_at", expiry("%FT%TZ")},
                       {"problem", one.problem()}});
  if (!name.empty()) list.json.back()["name"] = name;
}

}  // namespace

CertificateList ListOfCertificates(const v1::InspectIngressResponse& ingress,
                                   const std::vector<v1::AddedCertificate>& added, absl::Time now) {
  using Entry = v1::InspectIngressResponse::Certificate;
  CertificateList list = {
      .rows = {{"HOSTNAME", "STATE", "SOURCE", "ISSUER", "EXPIRES", "PROBLEM"}}};
  std::map<std::string, std::string> names_by_fingerprint;
  for (const v1::AddedCertificate& one : added)
    names_by_fingerprint[one.fingerprint()] = one.name();
  std::set<std::string> in_use;
  for (const Entry& one : ingress.certificates()) {
    const std::string name =
        one.source() == Entry::SOURCE_ADDED ? names_by_fingerprint[one.fingerprint()] : "";
    in_use.insert(name);
    AddCertificateRow(one, EnumWord(one.state()), name, list);
  }
  for (const v1::AddedCertificate& one : added) {
    if (in_use.contains(one.name())) continue;
    Entry entry;
    entry.set_hostname(one.name());
    entry.set_source(Entry::SOURCE_ADDED);
    entry.set_issuer(one.issuer());
    entry.set_fingerprint(one.fingerprint());
    *entry.mutable_expires_at() = one.expires_at();
    AddCertificateRow(entry, now < FromProto(one.expires_at()) ? "unused" : "expired", one.name(),
                      list);
  }
  return list;
}

}  // namespace uc::cli
