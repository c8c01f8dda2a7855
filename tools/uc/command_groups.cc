#include "tools/uc/commands.h"
#include "tools/uc/syntax.h"

namespace uc::cli {

// In the order of the help.
void DeclareCommands(Syntax root) {
  root.Examples({"uc machine init root@203.0.113.10", "uc deploy"});
  DeclareDeploy(root);
  DeclareDown(root);
  DeclareConfig(root);
  DeclareRolloutCommands(root.Group("rollout", "Follow, cancel and resume deploys"));
  DeclareServiceCommands(root);
  DeclareServiceCommands(root.Group("service", "Run, list, update and remove services"));
  DeclareProxyAndCopy(root);
  DeclareUpdateCommands(root);
  DeclareHistoryCommands(root);
  DeclareJobCommands(root.Group("job", "Run one-off containers"));
  DeclareVolumeCommands(root.Group("volume", "Make, list, copy and move volumes"));
  DeclareSecretCommands(root.Group("secret", "The secrets that the cluster keeps"));

  DeclareImageCommands(root);
  DeclarePruneCommand(root);
  DeclareStatusCommands(root);
  DeclareEventCommands(root);

  DeclareMachineCommands(root.Group("machine", "Make a cluster, and look after its machines"));
  DeclareClusterCommands(root.Group("cluster", "The cluster's settings, backups and recovery"));
  DeclareUpkeepCommands(root);
  DeclareTokenCommands(root.Group("machine", ""));
  DeclareMeshCommands(root.Group("wg", "The WireGuard mesh between the machines"));
  DeclareCaddyCommands(root.Group("caddy", "The ingress: its snippet, certificates and log"));
  DeclareDnsCommands(root.Group("dns", "The domain under which services are published"));

  DeclareContextCommands(root.Group("ctx", "The clusters in the config file"));
  DeclareShellCommands(root);
  root.Command<VersionCommand>("version", "Print this program's version")
      .first.Examples({"uc version -o json"})
      .Format();
}

}  // namespace uc::cli
