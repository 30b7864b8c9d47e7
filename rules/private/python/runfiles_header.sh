#!/bin/sh
# Finds this script's runfiles, and names them in the variables that Bazel's runfiles libraries
# read. The script's own variables start with gsb_, so that they change none of the caller's.

use_runfiles() {
  case $1 in /*) gsb_tree=$1 ;; *) gsb_tree=$PWD/$1 ;; esac
  # With --noenable_runfiles, the folder holds a manifest and no links.
  if [ -f "$gsb_tree/_repo_mapping" ]; then
    export RUNFILES_DIR="$gsb_tree"
    unset RUNFILES_MANIFEST_FILE
    return
  fi
  for gsb_manifest in "$gsb_tree/MANIFEST" "${gsb_tree}_manifest"; do
    [ -f "$gsb_manifest" ] || continue
    export RUNFILES_MANIFEST_FILE="$gsb_manifest"
    unset RUNFILES_DIR
    return
  done
  return 1
}

runfile() {
  if [ -n "${RUNFILES_DIR-}" ]; then
    gsb_path=$RUNFILES_DIR/$1
  else
    # A line that starts with a space writes the spaces of its name as \s.
    gsb_path=$(name=$1 awk '{ key = $1; if (/^ /) gsub(/\\s/, " ", key) }
      key == ENVIRON["name"] { sub(/^ ?[^ ]* /, ""); print; exit }' "$RUNFILES_MANIFEST_FILE")
  fi
  [ -e "$gsb_path" ] && printf '%s\n' "$gsb_path" && return
  echo "$0: cannot find $1 in ${RUNFILES_DIR:-$RUNFILES_MANIFEST_FILE}. Copy a program together with its .runfiles folder, using cp -rL." >&2
  return 127
}

# A program that is another's data has no runfiles of its own, and uses the other's.
use_runfiles "$0.runfiles" ||
  use_runfiles "${0%.runfiles/*}.runfiles" ||
  { [ -n "${RUNFILES_DIR-}" ] && use_runfiles "$RUNFILES_DIR"; } ||
  { [ -f "${RUNFILES_MANIFEST_FILE-}" ] && unset RUNFILES_DIR; } ||
  use_runfiles "$(readlink -f "$0").runfiles" || {
  echo "$0: cannot find $0.runfiles. Copy a program together with that folder, using cp -rL." >&2
  exit 127
}

# {lines}
