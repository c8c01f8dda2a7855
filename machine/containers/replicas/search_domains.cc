#include "machine/containers/replicas/search_domains.h"

#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace uc::replicas {

void InheritSearchDomains(absl::string_view resolv_conf, v1::ContainerSpec& spec) {
  // Docker refuses a search list for a container that joins the network of another.
  const bool has_own_list = spec.network_mode().empty() || spec.network_mode() == "host";
  if (!has_own_list || !spec.dns_search().empty()) return;
  for (const absl::string_view line : absl::StrSplit(resolv_conf, '\n')) {
    std::vector<std::string> words = absl::StrSplit(line.substr(0, line.find_first_of("#;")),
                                                    absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.empty() || (words[0] != "search" && words[0] != "domain")) continue;
    // The last such line counts, and a dot stands for no domain.
    std::erase(words, ".");
    spec.mutable_dns_search()->Assign(words.begin() + 1, words.end());
  }
}

}  // namespace uc::replicas
