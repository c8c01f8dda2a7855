// The tables of the store. To store a new kind of record, add one line to UC_STORE_TABLES.
#pragma once

#include <cstdint>
#include <string>

#include "google/protobuf/wrappers.pb.h"
#include "machine/cluster/store/key.h"
#include "uc/v1/backup.pb.h"
#include "uc/v1/event_journal.pb.h"
#include "uc/v1/image.pb.h"
#include "uc/v1/ingress.pb.h"
#include "uc/v1/machine.pb.h"
#include "uc/v1/note.pb.h"
#include "uc/v1/records.pb.h"
#include "uc/v1/setup.pb.h"
#include "uc/v1/token.pb.h"

// Each line gives a table's member in ClusterView, its constant in `keys`, the prefix of its keys,
// and the message in its rows. No prefix may start with another. A row is read and written so:
//
//   const v1::Machine* machine = view.machines.Find(id);
//   transaction.puts.push_back(codec.Put(keys::kMachines + id, *machine));
//
// Each comment starts with the form of the table's ids, where "" means that it has one row. A write
// to a new table wakes every machine, unless topics.cc says whom it concerns.
// clang-format off
#define UC_STORE_TABLES(TABLE)                                                                     \
  /* "": the cluster's settings. */                                                                \
  TABLE(settings, kSettings, "settings", v1::ClusterSettings)                                      \
  /* "": the members of etcd, as the VoterManager last published them. */                          \
  TABLE(etcd_members, kEtcdMembers, "seating", v1::EtcdMembers)                                    \
  /* "": a marker that every admission of a rollout or a machine rewrites, so that two */          \
  /* concurrent admissions cannot claim the same thing. */                                         \
  TABLE(admission, kAdmission, "admission", v1::LeaseHolder)                                       \
  /* "": a marker that Mirror::Update rewrites whenever it deletes a key, because a deleted key */ \
  /* has no revision to guard on. */                                                               \
  TABLE(removal, kRemoval, "removal", v1::LeaseHolder)                                             \
  /* MACHINE_ID: the machines of the cluster. */                                                   \
  TABLE(machines, kMachines, "machines/", v1::Machine)                                             \
  /* MACHINE_ID: the machines that hold a lease. */                                                \
  TABLE(live, kLive, "live/", v1::LeaseHolder)                                                     \
  /* MACHINE_ID: the machines on which a program outside containers calls services. */             \
  TABLE(host_callers, kHostCallers, "host-callers/", v1::LeaseHolder)                              \
  /* PROJECT, or a dot and the name of a cluster-wide task: the locks that are held. */            \
  TABLE(locks, kLocks, "locks/", v1::LeaseHolder)                                                  \
  /* PROJECT: the project's committed revision. */                                                 \
  TABLE(projects, kProjects, "projects/", v1::ProjectRecord)                                       \
  /* PROJECT/REVISION/SERVICE: the specs of the revisions that are kept. */                        \
  TABLE(specs, kSpecs, "specs/", v1::ServiceSpec)                                                  \
  /* PROJECT/DIGEST: the large files of specs. The rows of `specs` have these files filled in. */  \
  TABLE(files, kFiles, "files/", google::protobuf::BytesValue)                                     \
  /* REPLICA: the replica's desired state, which rollouts write. */                                \
  TABLE(replicas, kReplicas, "replicas/", v1::Replica)                                             \
  /* MACHINE_ID/REPLICA: the one-off containers, which their own machine writes. */                \
  TABLE(one_offs, kOneOffs, "one-offs/", v1::Replica)                                              \
  /* MACHINE_ID/REPLICA: the replica's observed state, which its machine writes. */                \
  TABLE(statuses, kStatuses, "statuses/", v1::ReplicaStatus)                                       \
  /* PROJECT/SERVICE: the service's stable address. */                                             \
  TABLE(service_addresses, kServiceAddresses, "addresses/", v1::ServiceAddress)                    \
  /* PROJECT/REVISION: the record of each rollout. */                                              \
  TABLE(rollouts, kRollouts, "rollouts/", v1::RolloutRecord)                                       \
  /* PROJECT: a marker that every write to the project's journal rewrites. */                      \
  TABLE(journal_versions, kJournalVersions, "turns/", v1::LeaseHolder)                             \
  /* PROJECT/REVISION/FIRST_STEP: the steps of a rollout, in batches. */                           \
  TABLE(steps, kSteps, "steps/", v1::StepBatch)                                                    \
  /* PROJECT/REVISION/STEP: the progress of each step. */                                          \
  TABLE(progress, kProgress, "progress/", v1::StepProgress)                                        \
  /* PROJECT: a request to cancel the project's rollout. */                                        \
  TABLE(cancels, kCancels, "cancels/", v1::CancelRequest)                                          \
  /* VOLUME/MACHINE_ID: the machines that have each volume. */                                     \
  TABLE(volume_locations, kVolumeLocations, "holdings/", v1::VolumeLocation)                       \
  /* MACHINE_ID/PROJECT/SERVICE/PATH: the host paths that services mount. */                       \
  TABLE(path_locations, kPathLocations, "paths/", v1::PathLocation)                                \
  /* NAME or NAME/PROJECT: the cluster's secrets. */                                               \
  TABLE(secrets, kSecrets, "secrets/", v1::SecretRecord)                                           \
  /* "": the settings of the ingress. */                                                           \
  TABLE(ingress_settings, kIngressSettings, "ingress/settings", v1::IngressSettings)               \
  /* "": the keys of the sites' certificate authority and of the ACME account. */                  \
  TABLE(ingress_keys, kIngressKeys, "ingress/keys", v1::IngressKeys)                               \
  /* HOSTNAME: the certificate from ACME, and the state of its order. */                           \
  TABLE(certificates, kCertificates, "ingress/certificate/", v1::CertificateRecord)                \
  /* NAME: the certificates that users have added. */                                              \
  TABLE(added_certificates, kAddedCertificates, "ingress/added/", v1::AddedCertificateRecord)      \
  /* PROJECT/SERVICE: the page of each service that is under maintenance. */                       \
  TABLE(maintenance_pages, kMaintenancePages, "ingress/maintenance/", v1::MaintenancePage)         \
  /* REGISTRY/REPOSITORY: the login for each private repository. */                                \
  TABLE(logins, kLogins, "images/logins/", v1::Login)                                              \
  /* PROJECT/SERVICE: the pushed image that replaces the service's pin at its next deploy. */      \
  TABLE(pushed_pins, kPushedPins, "images/pushes/", v1::PushedPin)                                 \
  /* "": the position and the checkpoints of the cluster journal. */                               \
  TABLE(events_head, kEventsHead, "events/head", v1::ClusterJournalHead)                           \
  /* SEQUENCE: the entries of the cluster journal. */                                              \
  TABLE(events, kEvents, "events/entry/", v1::JournalEntry)                                        \
  /* "": the problems that have begun and not ended. */                                            \
  TABLE(problems, kProblems, "problems", v1::ProblemList)                                          \
  /* KIND/PROJECT/SERVICE: the runs of each job, backup and proof. */                              \
  TABLE(tasks, kTasks, "tasks/", v1::TaskRecord)                                                   \
  /* "": the repository of the backups, and their defaults. */                                     \
  TABLE(backup_settings, kBackupSettings, "backups/settings", v1::BackupSettings)                  \
  /* NAME: the webhooks. */                                                                        \
  TABLE(webhooks, kWebhooks, "webhooks/hook/", v1::WebhookRecord)                                  \
  /* NAME: how far the delivery to each webhook has come. */                                       \
  TABLE(webhook_progress, kWebhookProgress, "webhooks/progress/", v1::WebhookProgress)             \
  /* "": a marker that every new webhook rewrites, so that two cannot pass the limit together. */  \
  TABLE(webhook_addition, kWebhookAddition, "webhooks/addition", v1::WebhookRecord)                \
  /* TOKEN_ID: the join tokens. */                                                                 \
  TABLE(tokens, kTokens, "tokens/", v1::TokenRecord)                                               \
  /* KEY: the notes that clients keep in the cluster. */                                           \
  TABLE(notes, kNotes, "notes/", v1::Note)
// clang-format on

namespace uc::store::keys {

#define UC_DEFINE_PREFIX(member, constant, prefix, Message) \
  inline constexpr Prefix<Message> constant(prefix);
UC_STORE_TABLES(UC_DEFINE_PREFIX)
#undef UC_DEFINE_PREFIX

// Pads a number with zeros, so that ids sort in numeric order.
std::string Number(uint64_t number);
std::string RevisionId(const std::string& project, uint64_t revision);
std::string SpecId(const std::string& project, uint64_t revision, const std::string& service);
std::string StatusId(const v1::Replica& replica);
std::string VolumeLocationId(const std::string& volume, const std::string& machine_id);

}  // namespace uc::store::keys
