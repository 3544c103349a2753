#!/usr/bin/env bash
# Gives the job's later steps a Debian mirror. An Ubuntu runner's apt knows none, and a fork's pull
# request gets no repository variable, so by default Debian's own image is asked for its.
set -euo pipefail
mirror=${TF_CROSSARCH_DEBIAN_MIRROR:-}
# shellcheck disable=SC2016  # The field is apt's.
ask=(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm')
# If this fails too, set-up takes the snapshot service, which is slower.
[ -n "$mirror" ] || mirror=$(docker run --rm debian:bookworm-slim "${ask[@]}") || true
echo "TF_CROSSARCH_DEBIAN_MIRROR=${mirror%%$'\n'*}" >>"$GITHUB_ENV"
