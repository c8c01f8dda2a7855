// Registers every command, in the order in which the help lists them.
//
// To add a command, write commands/GROUP/NAME.cc after the pattern of commands/secret/ls.cc, and
// add one UC_COMMAND line here. Its help, manual page and completion follow from its declaration.
#include "tools/uc/framework/syntax.h"

// Calls the function `declare`, which a command's own file defines, with no need for a header.
#define UC_COMMAND(parent, declare) \
  do {                              \
    void declare(Syntax);           \
    declare(parent);                \
  } while (false)

namespace uc::cli {

// These commands exist both as `uc NAME` and as `uc service NAME`.
static void DeclareServiceShortcuts(Syntax parent) {
  UC_COMMAND(parent, DeclareServiceRun);
  UC_COMMAND(parent, DeclareServiceLogs);
  UC_COMMAND(parent, DeclareServiceExec);
  UC_COMMAND(parent, DeclareServiceLs);
  UC_COMMAND(parent, DeclareServicePs);
  UC_COMMAND(parent, DeclareServiceInspect);
  UC_COMMAND(parent, DeclareServiceStart);
  UC_COMMAND(parent, DeclareServiceStop);
  UC_COMMAND(parent, DeclareServiceRestart);
  UC_COMMAND(parent, DeclareServiceRm);
}

// These commands exist both under `uc ingress` and under `uc caddy`.
static void DeclareIngressCommands(Syntax parent) {
  UC_COMMAND(parent, DeclareIngressDeploy);
  UC_COMMAND(parent, DeclareIngressConfig);
  UC_COMMAND(parent, DeclareIngressCerts);
  UC_COMMAND(parent, DeclareIngressRoot);
}

void DeclareCommands(Syntax root) {
  root.Examples({"uc machine init root@203.0.113.10", "uc deploy"});

  root.Heading("Projects");
  UC_COMMAND(root, DeclareDeploy);
  UC_COMMAND(root, DeclareDown);
  UC_COMMAND(root, DeclareConfig);
  const Syntax rollout = root.Group("rollout", "Follow, cancel and resume deploys");
  UC_COMMAND(rollout, DeclareRolloutLs);
  UC_COMMAND(rollout, DeclareRolloutStatus);
  UC_COMMAND(rollout, DeclareRolloutAttach);
  UC_COMMAND(rollout, DeclareRolloutCancel);
  UC_COMMAND(rollout, DeclareRolloutResume);
  UC_COMMAND(root, DeclareHistory);
  UC_COMMAND(root, DeclareDiff);
  UC_COMMAND(root, DeclareRollback);

  root.Heading("Services");
  DeclareServiceShortcuts(root);
  UC_COMMAND(root, DeclareServiceProxy);
  UC_COMMAND(root, DeclareServiceCp);
  const Syntax service = root.Group("service", "Run, list, update and remove services");
  DeclareServiceShortcuts(service);
  UC_COMMAND(service, DeclareServiceUpdate);
  UC_COMMAND(service, DeclareServiceScale);
  UC_COMMAND(root, DeclareServiceScale);
  const Syntax job = root.Group("job", "Run jobs and one-off containers, and see how they went");
  UC_COMMAND(job, DeclareJobRun);
  UC_COMMAND(job, DeclareJobLs);
  UC_COMMAND(job, DeclareJobLogs);
  UC_COMMAND(job, DeclareJobStop);
  const Syntax maintenance = root.Group("maintenance", "Show a page in place of a service's sites");
  UC_COMMAND(maintenance, DeclareMaintenanceOn);
  UC_COMMAND(maintenance, DeclareMaintenanceOff);

  root.Heading("Monitoring");
  UC_COMMAND(root, DeclareStatus);
  UC_COMMAND(root, DeclareTop);
  UC_COMMAND(root, DeclareEvents);
  const Syntax webhook = root.Group("webhook", "Post events to URLs");
  UC_COMMAND(webhook, DeclareWebhookAdd);
  UC_COMMAND(webhook, DeclareWebhookLs);
  UC_COMMAND(webhook, DeclareWebhookTest);
  UC_COMMAND(webhook, DeclareWebhookRm);

  root.Heading("Images and data");
  UC_COMMAND(root, DeclareBuild);
  const Syntax image = root.Group("image", "Push images to the machines, and list them");
  UC_COMMAND(image, DeclareImageLs);
  UC_COMMAND(image, DeclareImagePush);
  UC_COMMAND(root, DeclareImages);
  const Syntax registry = root.Group("registry", "The logins that the cluster keeps");
  UC_COMMAND(registry, DeclareRegistryLs);
  UC_COMMAND(registry, DeclareRegistryLogout);
  UC_COMMAND(root, DeclarePrune);
  const Syntax volume = root.Group("volume", "Make, list, copy and move volumes");
  UC_COMMAND(volume, DeclareVolumeCreate);
  UC_COMMAND(volume, DeclareVolumeLs);
  UC_COMMAND(volume, DeclareVolumeInspect);
  UC_COMMAND(volume, DeclareVolumeRm);
  UC_COMMAND(volume, DeclareVolumeExport);
  UC_COMMAND(volume, DeclareVolumeImport);
  UC_COMMAND(volume, DeclareVolumeMove);
  const Syntax backup =
      root.Group("backup", "Back up the volumes each night, prove and restore them");
  UC_COMMAND(backup, DeclareBackupSet);
  UC_COMMAND(backup, DeclareBackupNow);
  UC_COMMAND(backup, DeclareBackupLs);
  UC_COMMAND(backup, DeclareBackupVerify);
  UC_COMMAND(backup, DeclareBackupRestore);
  UC_COMMAND(backup, DeclareBackupPrune);
  const Syntax secret = root.Group("secret", "The secrets that the cluster keeps");
  UC_COMMAND(secret, DeclareSecretSet);
  UC_COMMAND(secret, DeclareSecretLs);
  UC_COMMAND(secret, DeclareSecretShare);
  UC_COMMAND(secret, DeclareSecretRm);

  root.Heading("The cluster");
  Syntax machine = root.Group("machine", "Make a cluster, and look after its machines");
  UC_COMMAND(machine, DeclareMachineInit);
  UC_COMMAND(machine, DeclareMachineAdd);
  UC_COMMAND(machine, DeclareMachineLs);
  UC_COMMAND(machine, DeclareMachineRename);
  UC_COMMAND(machine, DeclareMachineUpdate);
  UC_COMMAND(machine, DeclareMachineRejoin);
  UC_COMMAND(machine, DeclareMachineUpgrade);
  UC_COMMAND(machine, DeclareMachineRm);
  UC_COMMAND(machine, DeclareMachineReset);
  UC_COMMAND(machine, DeclareMachineRtt);
  UC_COMMAND(machine, DeclareMachineLogs);
  UC_COMMAND(machine, DeclareMachineCordon);
  UC_COMMAND(machine, DeclareMachineUncordon);
  UC_COMMAND(machine, DeclareMachineDrain);
  const Syntax token =
      machine.Group("token", "Make a token with which machines join by themselves");
  UC_COMMAND(token, DeclareTokenCreate);
  UC_COMMAND(token, DeclareTokenLs);
  UC_COMMAND(token, DeclareTokenRevoke);
  const Syntax cluster = root.Group("cluster", "The cluster's settings, backups and recovery");
  UC_COMMAND(cluster, DeclareClusterRecover);
  UC_COMMAND(cluster, DeclareClusterRepair);
  UC_COMMAND(cluster, DeclareClusterBackup);
  UC_COMMAND(cluster, DeclareClusterRestore);
  UC_COMMAND(cluster, DeclareClusterSet);
  UC_COMMAND(cluster, DeclareClusterShow);
  UC_COMMAND(root, DeclareRebalance);
  const Syntax wg = root.Group("wg", "The WireGuard mesh between the machines");
  UC_COMMAND(wg, DeclareWgShow);
  const Syntax ingress = root.Group("ingress", "The ingress: its settings, certificates and log");
  DeclareIngressCommands(ingress);
  UC_COMMAND(ingress, DeclareIngressLogs);
  const Syntax caddy = root.Group("caddy", "The same as ingress, by uncloud's name");
  DeclareIngressCommands(caddy);
  UC_COMMAND(caddy, DeclareCaddyLogs);
  const Syntax cert = root.Group("cert", "Add, list and remove certificates of your own");
  UC_COMMAND(cert, DeclareCertAdd);
  UC_COMMAND(cert, DeclareCertLs);
  UC_COMMAND(cert, DeclareCertRm);
  const Syntax dns = root.Group("dns", "The domain under which services are published");
  UC_COMMAND(dns, DeclareDnsSet);
  UC_COMMAND(dns, DeclareDnsShow);
  UC_COMMAND(dns, DeclareDnsReserve);
  UC_COMMAND(dns, DeclareDnsRelease);

  root.Heading("This computer");
  const Syntax ctx = root.Group("ctx", "The clusters in the config file");
  UC_COMMAND(ctx, DeclareCtxLs);
  UC_COMMAND(ctx, DeclareCtxShow);
  UC_COMMAND(ctx, DeclareCtxUse);
  UC_COMMAND(ctx, DeclareCtxConnection);
  UC_COMMAND(ctx, DeclareCtxAdd);
  UC_COMMAND(root, DeclareCompletion);
  UC_COMMAND(root, DeclareComplete);
  UC_COMMAND(root, DeclareManual);
  UC_COMMAND(root, DeclareVersion);
}

}  // namespace uc::cli
