// The commands. Each has a file of its own.
#pragma once

#include "base/error.h"

/// ARGV starts with the command's name and ends with NULL. After an error, main() prints it and exits with a failure;
/// otherwise it exits with STATUS, which starts as 0.
typedef struct stint_error *command_function(char **argv, int *status);

command_function command_annotate;
command_function command_buildid_cache;
command_function command_buildid_list;
command_function command_data;
command_function command_diff;
command_function command_doctor;
command_function command_evlist;
command_function command_export;
command_function command_flame;
command_function command_inject;
command_function command_kvm;
command_function command_list;
command_function command_profile;
command_function command_record;
command_function command_repair;
command_function command_report;
command_function command_script;
command_function command_archive;
command_function command_stat;
command_function command_top;
