// `uc dns set` sets the domain under which services are published.
#include "tools/uc/commands/dns/domain.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

void DeclareDnsSet(Syntax parent) {
  auto [command, domain] = parent.Command("set", "Set the cluster's domain", ChangeDomain);
  command.Examples({"uc dns set apps.example.com"});
  command.Text("DOMAIN", "", domain, "Such as apps.example.com; \"\" for none").Required();
  command.Yes();
}

}  // namespace uc::cli
