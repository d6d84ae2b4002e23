#!/bin/sh
# Submits the job unless it is running, from its newest checkpoint if it has one.
set -eu
jobs=$(flink list)
case $jobs in *streamrank-totals*) exit ;; esac
newest=$(ls -t /var/lib/flink/*/chk-*/_metadata 2>/dev/null | head -n 1)
output=$(sql-client.sh ${newest:+"-Dexecution.state-recovery.path=$newest"} -f /job/job.sql)
echo "$output"
# The SQL client's exit status is 0 after a failed statement too.
case $output in *"Job ID"*) ;; *) exit 1 ;; esac
