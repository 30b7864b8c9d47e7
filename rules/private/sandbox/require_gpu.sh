#!/bin/sh
# require_gpu.sh fail|skip SANDBOX COMMAND...: runs a test's command if this machine has a GPU.
# It looks for device files and does not ask the driver: a broken driver must not skip a test.
# The files are those of gpu_sandbox/launch/devices.py, less /dev/nvidiactl, which is no GPU.
gsb_choice=$1 gsb_sandbox=$2
shift 2

if grep -q '"runtime": "rocm"' "$gsb_sandbox/manifest.json"; then
  gsb_devices='/dev/kfd /dev/dxg'
else
  gsb_devices='/dev/nvidia[0-9]* /dev/nvgpu /dev/dxg'
fi
for gsb_device in $gsb_devices; do
  [ -e "$gsb_device" ] && exec "$@"
done

gsb_reason="this test needs a GPU, and this machine has none of $gsb_devices"
# Bazel otherwise reports that the test cannot be sharded.
[ -z "${TEST_SHARD_STATUS_FILE-}" ] || : >"$TEST_SHARD_STATUS_FILE"
if [ "$gsb_choice" = fail ]; then
  echo "FAILED: $gsb_reason. To skip it here, set if_no_gpu = \"skip\"." >&2
  exit 1
fi
echo "SKIPPED: $gsb_reason." >&2
[ -z "${XML_OUTPUT_FILE-}" ] || cat >"$XML_OUTPUT_FILE" <<XML
<testsuites><testsuite name="gpu_test" tests="1" skipped="1">
<testcase name="gpu_test"><skipped message="$gsb_reason"/></testcase>
</testsuite></testsuites>
XML
