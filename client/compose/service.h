// The readers that the table of keys names, each from one key to its part of a service's spec. What
// the resolver's validation checks, they leave to it.
#pragma once

#include <set>
#include <string>

#include "client/compose/field.h"
#include "client/compose/files.h"
#include "uc/v1/spec.pb.h"

namespace uc::compose {

struct ServiceDraft {
  v1::ContainerSpec& container() { return *spec.mutable_container(); }

  const Node& root;
  const ProjectFiles& project;
  FileReader& files;
  Diagnostics& diagnostics;
  v1::ServiceSpec spec;
  // The names in `environment` that have no value anywhere. They unset those of `env_file`.
  std::set<std::string> unset_variables;
};

// A list, or text to split into words.
void ReadArguments(const Field& field, v1::Arguments& arguments);

void ReadImage(const Field& field, ServiceDraft& service);
void ReadPullPolicy(const Field& field, ServiceDraft& service);
void ReadCommand(const Field& field, ServiceDraft& service);
void ReadEntrypoint(const Field& field, ServiceDraft& service);
void ReadUser(const Field& field, ServiceDraft& service);
void ReadWorkingDir(const Field& field, ServiceDraft& service);
void ReadPrivileged(const Field& field, ServiceDraft& service);

void ReadCpus(const Field& field, ServiceDraft& service);
void ReadMemory(const Field& field, ServiceDraft& service);
void ReadShmSize(const Field& field, ServiceDraft& service);
void ReadUlimits(const Field& field, ServiceDraft& service);

void ReadMode(const Field& field, ServiceDraft& service);
void ReadReplicas(const Field& field, ServiceDraft& service);
void ReadMachines(const Field& field, ServiceDraft& service);
void ReadAliases(const Field& field, ServiceDraft& service);

void ReadHealthTest(const Field& field, ServiceDraft& service);
void ReadHealthInterval(const Field& field, ServiceDraft& service);
void ReadHealthTimeout(const Field& field, ServiceDraft& service);
void ReadHealthStartPeriod(const Field& field, ServiceDraft& service);
void ReadHealthRetries(const Field& field, ServiceDraft& service);
void ReadHealthDisable(const Field& field, ServiceDraft& service);

}  // namespace uc::compose
