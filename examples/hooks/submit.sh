#!/bin/sh
# Send a file to an hhodmd server with nothing but curl, and print the job's id.
#
#   submit.sh FILE QUERY [SPEC [FOLDER]]
#   submit.sh flame.npy 'dt=0.001&names=T,OH' '{"d": 10}' results
#
# QUERY says how to read the file, as in a URL. With FOLDER, wait and fetch the results into it.
# For a campaign, set HHODMD_TAGS='["wake"]' and HHODMD_PARAMETERS='{"Re": 66}', both in JSON.
set -eu
: "${HHODMD_URL:?set it to the address of the server}" "${HHODMD_API_KEY:?set it to your key}"
file=${1:?give a file} query=${2-} spec=${3:-"{}"} folder=${4-}
tags=${HHODMD_TAGS:-"[]"} parameters=${HHODMD_PARAMETERS:-"{}"}

reply=$(mktemp)
trap 'rm -f "$reply"' EXIT
run=$(date +%s)-$$-${reply##*.}  # the same in each retry, so that none makes a second dataset or job

# call PATH [CURL OPTION...] leaves the answer in $reply. The key stays off the command line, which others can read.
call() {
    path=$1
    shift
    code=$(curl --silent --show-error --globoff --retry 6 --retry-connrefused --header @- \
        --output "$reply" --write-out '%{http_code}' "$@" "${HHODMD_URL%/}$path" <<KEY
Authorization: Bearer $HHODMD_API_KEY
KEY
    )
    case $code in 2??) ;; *) fail ;; esac
}

fail() {
    printf 'hhodmd: %s\n' "$(cat "$reply")" >&2
    exit 1
}

# The first text of this name in the answer.
field() {
    text=$(cat "$reply")
    text=${text#*\""$1"\":\"}
    printf '%s' "${text%%\"*}"
}

fetch() {
    call "/v1/jobs/$job/$1"
    cat "$reply" >"$folder/$2.partial"
    mv "$folder/$2.partial" "$folder/$2"
}

name=$(printf '%s' "${file##*/}" | tr -c 'A-Za-z0-9._-' _)
call "/v1/datasets?filename=$name&$query" --request POST --upload-file "$file" --header "Idempotency-Key: $run"
call /v1/jobs --data "{\"dataset\": \"$(field id)\", \"spec\": $spec, \"tags\": $tags, \"parameters\": $parameters}" \
    --header 'Content-Type: application/json' --header "Idempotency-Key: $run"
job=$(field id)
echo "$job"
[ -n "$folder" ] || exit 0

while [ "$(field status)" = queued ] || [ "$(field status)" = running ]; do
    call "/v1/jobs/$job" --header 'Prefer: wait=30'
done
[ "$(field status)" = succeeded ] || fail
mkdir -p "$folder"
fetch result summary.json
fetch result.npz result.npz
fetch exports/report.html report.html
