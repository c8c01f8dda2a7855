#include "tools/uc/commands.h"
#include "tools/uc/framework/syntax.h"

namespace uc::cli {

// In the order of the help.
void DeclareCommands(Syntax root) {
  root.Examples({"uc machine init root@203.0.113.10", "uc deploy"});

  root.Heading("Projects");
  DeclareDeploy(root);
  DeclareDown(root);
  DeclareConfig(root);
  DeclareRolloutCommands(root.Group("rollout", "Follow, cancel and resume deploys"));
  DeclareHistoryCommands(root);

  root.Heading("Services");
  DeclareServiceCommands(root);
  DeclareProxyAndCopy(root);
  DeclareServiceCommands(root.Group("service", "Run, list, update and remove services"));
  DeclareUpdateCommands(root);
  DeclareJobCommands(root.Group("job", "Run one-off containers"));

  root.Heading("Monitoring");
  DeclareStatusCommands(root);
  DeclareEventCommands(root);

  root.Heading("Images and data");
  DeclareImageCommands(root);
  DeclareRegistryCommands(root.Group("registry", "The logins that the cluster keeps"));
  DeclarePruneCommand(root);
  DeclareVolumeCommands(root.Group("volume", "Make, list, copy and move volumes"));
  DeclareSecretCommands(root.Group("secret", "The secrets that the cluster keeps"));

  root.Heading("The cluster");
  DeclareMachineCommands(root.Group("machine", "Make a cluster, and look after its machines"));
  DeclareClusterCommands(root.Group("cluster", "The cluster's settings, backups and recovery"));
  DeclarePolicyCommands(root.Group("cluster", ""));
  DeclareDrainCommands(root.Group("machine", ""));
  DeclareRebalance(root);
  DeclareTokenCommands(root.Group("machine", ""));
  DeclareMeshCommands(root.Group("wg", "The WireGuard mesh between the machines"));
  DeclareCaddyCommands(root.Group("caddy", "The ingress: its snippet, certificates and log"));
  DeclareDnsCommands(root.Group("dns", "The domain under which services are published"));

  root.Heading("This computer");
  DeclareContextCommands(root.Group("ctx", "The clusters in the config file"));
  DeclareShellCommands(root);
  root.Command<VersionCommand>("version", "Print this program's version")
      .first.Examples({"uc version -o json"})
      .Format();
}

}  // namespace uc::cli
