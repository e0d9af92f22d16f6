#!/bin/sh
# Installs what is missing for one job: demo, test, aws or lint.
# Programs from conda-forge go into $KLD_TOOLS and touch nothing else on the machine.
set -eu

job=${1:?usage: tools.sh demo|test|aws|lint}
tools=${KLD_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/kld-tools}
PATH=$tools/bin:$PATH:/usr/sbin

has() { command -v "$1" >/dev/null 2>&1; }

fail() {
	echo "$1" >&2
	exit 1
}

conda_install() {
	for conda in micromamba mamba conda; do
		if has "$conda"; then
			verb=create
			[ -d "$tools/conda-meta" ] && verb=install
			echo "Installing $* from conda-forge into $tools"
			"$conda" "$verb" -q -y -p "$tools" --override-channels -c conda-forge "$@" >/dev/null
			return
		fi
	done
	return 1
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# system_install DEBIAN_NAME FEDORA_NAME HOMEBREW_NAME, with - where there is no package.
system_install() {
	if has apt-get && [ "$1" != - ]; then
		echo "Installing $1 with apt-get"
		as_root apt-get update -qq && as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$1" >/dev/null
	elif has dnf && [ "$2" != - ]; then
		as_root dnf install -y -q "$2"
	elif has brew && [ "$3" != - ]; then
		brew install "$3"
	else
		return 1
	fi
}

# conda-forge's Prometheus lacks promtool, and installing Debian's would start a server.
unpack_promtool() (
	has apt-get || exit 1
	dir=$(mktemp -d) && trap 'rm -rf "$dir"' EXIT && cd "$dir" && chmod 777 . || exit 1
	apt-get download -qq prometheus 2>/dev/null || { as_root apt-get update -qq && apt-get download -qq prometheus; } || exit 1
	dpkg-deb -x ./*.deb . && mkdir -p "$tools/bin" && cp usr/bin/promtool "$tools/bin/" 2>/dev/null
)

has_postgres() {
	for server in "$(command -v postgres || true)" /usr/lib/postgresql/*/bin/postgres /usr/pgsql-*/bin/postgres \
		/opt/homebrew/opt/postgresql*/bin/postgres /usr/local/opt/postgresql*/bin/postgres; do
		major=$("$server" --version 2>/dev/null | sed 's/[^0-9]*\([0-9]*\).*/\1/')
		[ "${major:-0}" -ge 15 ] && return 0
	done
	return 1
}

need_postgres() {
	# The system's package comes first for root, since the server then runs under an account that cannot enter root's home.
	has_postgres || { [ "$(id -u)" != 0 ] && conda_install postgresql; } || system_install postgresql postgresql-server postgresql@17 || true
	has_postgres || fail "Install PostgreSQL 15 or later, with its server programs (initdb, postgres)."
}

need_providers() {
	[ -f "$tools/cli.tfrc" ] && return
	conda_install opentofu terraform terraform-provider-random terraform-provider-null terraform-provider-local terraform-provider-tls ||
		fail "The tests take OpenTofu, Terraform and four providers from conda-forge. Install micromamba, mamba or conda, and run this again."
	# Each binary looks for providers under a registry name of its own.
	for installed in "$tools"/plugins/*terraform*; do
		cp -R "$installed" "$(echo "$installed" | sed 's/terraform\.io$/opentofu.org/')"
	done
	printf 'provider_installation {\n  filesystem_mirror { path = "%s" }\n}\n' "$tools/plugins" >"$tools/cli.tfrc"
}

# These are large, and moto brings a Python, so they get a directory of their own and stay off the PATH.
need_aws() (
	others=$tools/plugins
	tools=$tools/aws
	[ -f "$tools/cli.tfrc" ] && exit
	conda_install terraform-provider-aws moto flask flask-cors ||
		fail "The AWS provider and moto come from conda-forge. Install micromamba, mamba or conda, and run this again."
	# OpenTofu looks under a registry name of its own. Hard links spare a second gigabyte.
	cd "$tools/plugins/registry.terraform.io"
	find . -type d -exec mkdir -p ../registry.opentofu.org/{} \;
	find . -type f -exec ln -f {} ../registry.opentofu.org/{} \;
	printf 'provider_installation {\n  filesystem_mirror { path = "%s" }\n  filesystem_mirror { path = "%s" }\n}\n' \
		"$tools/plugins" "$others" >"$tools/cli.tfrc"
)

has go || system_install golang-go golang go || fail "Install Go."

case $job in
demo)
	need_postgres
	has tofu || conda_install opentofu || system_install - opentofu opentofu || has terraform ||
		fail "Install OpenTofu or Terraform, or install micromamba and run this again."
	;;
test)
	need_postgres
	need_providers
	has git || system_install git git git || fail "Install git."
	has prometheus || conda_install prometheus || system_install prometheus - prometheus || fail "Install Prometheus."
	has promtool || unpack_promtool || system_install promtool - prometheus || fail "Install promtool, which comes with Prometheus."
	has terragrunt || conda_install terragrunt || system_install - - terragrunt || fail "Install Terragrunt 1.0 or later."
	has actionlint || conda_install actionlint || system_install - - actionlint || fail "Install actionlint."
	has chromium || system_install chromium chromium - || fail "Install Chromium, and put it on the PATH as chromium."
	has pgbouncer || system_install pgbouncer pgbouncer pgbouncer || fail "Install PgBouncer."
	;;
aws)
	need_postgres
	need_providers
	need_aws
	;;
lint)
	[ -x "$tools/bin/golangci-lint" ] || conda_install golangci-lint || has golangci-lint || system_install - golangci-lint golangci-lint ||
		fail "Install golangci-lint 2."
	;;
*) fail "usage: tools.sh demo|test|aws|lint" ;;
esac
