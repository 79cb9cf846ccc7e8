# shellcheck shell=bash
# What the scripts share. Source it from the top of the checkout.

# Runs a command, and shows its output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) || { printf '%s\n' "$output" >&2; return 1; }
}

passed=0 failed=0 skipped=0

# Adds a command to the totals, given its exit status and a file that holds its output. The last line
# of that may give its counts; otherwise it counts as one check. A failure always counts.
tally() {
	local status=$1 counts=($(($1 == 0)) 0 0)
	if [[ $(tail -n 1 "$2") =~ ^([0-9]+)\ passed,\ ([0-9]+)\ failed,\ ([0-9]+)\ skipped$ ]]; then
		counts=("${BASH_REMATCH[@]:1}")
	fi
	((status == 0 || counts[1] > 0)) || counts[1]=1
	passed=$((passed + counts[0])) failed=$((failed + counts[1])) skipped=$((skipped + counts[2]))
}

# usage: claim WORDS COMMAND... Says whether the command bears the words out, and adds it to the totals.
claim() {
	local status=0
	"${@:2}" || status=$?
	tally $status /dev/null
	((status == 0)) && echo "ok      $1" || echo "FAILED  $1"
}

# Prints the totals, and fails if anything did.
totals() {
	echo "$passed passed, $failed failed, $skipped skipped"
	((failed == 0))
}

# For dpkg's --showformat: a package, and its source as `apt-get source` takes it.
# shellcheck disable=SC2016,SC2034
source_format='${Package} ${source:Package}=${source:Version}\n'
