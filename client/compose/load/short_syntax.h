// Rewrites each short form as the long form that it stands for. A value that is already long, or of
// the wrong kind, is left unchanged.
#pragma once

#include "client/compose/text/field.h"

namespace uc::compose {

// One value stands for a list of one.
void ExpandOneToList(Node& node, const Field& field);
// A list of NAME=value, or of names alone, stands for a mapping.
void ExpandPairs(Node& node, const Field& field);
void ExpandNames(Node& node, const Field& field);
void ExpandDependencies(Node& node, const Field& field);

// Text stands for a mapping with one key.
void ExpandBuild(Node& node, const Field& field);
void ExpandExtends(Node& node, const Field& field);
void ExpandGrant(Node& node, const Field& field);
void ExpandPathItem(Node& node, const Field& field);

void ExpandCommand(Node& node, const Field& field);
void ExpandHealthTest(Node& node, const Field& field);
// Makes a command that is one string a script for sh.
void ExpandShellCommand(Node& node, const Field& field);
// These three make a single value the mapping's `cron`, `daily` or `enabled`.
void ExpandSchedule(Node& node, const Field& field);
void ExpandRetention(Node& node, const Field& field);
void ExpandEnabled(Node& node, const Field& field);
// Rewrites either form of `extra_hosts` as a list of HOST=ADDRESS.
void ExpandHosts(Node& node, const Field& field);
void ExpandSshKeys(Node& node, const Field& field);
void ExpandGpus(Node& node, const Field& field);
void ExpandCount(Node& node, const Field& field);
void ExpandDevice(Node& node, const Field& field);
// A range becomes a list, whose items take its place.
void ExpandPort(Node& node, const Field& field);
void ExpandMount(Node& node, const Field& field);
void ExpandTmpfsMode(Node& node, const Field& field);
void ExpandExternal(Node& node, const Field& field);

// The next three values may be a path or something else. A path is made absolute, and a remote file
// is refused.
void ExpandBuildContext(Node& node, const Field& field);
void ExpandCaddy(Node& node, const Field& field);
void RefuseRemoteFile(Node& node, const Field& field);

// Returns whether an `x-caddy` is a path, and not the snippet itself.
bool IsCaddyPath(const std::string& text);

// Resolves ~, or starts a relative path at the context's folder.
void MakeAbsolute(Node& path, const FileContext& context);

}  // namespace uc::compose
