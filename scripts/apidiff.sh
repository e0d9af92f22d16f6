#!/bin/sh
# Fails if a program that compiled against pkg/ at the release would no longer compile.
set -eu
cd "$(dirname "$0")/.."

release=43c49e5
apidiff=golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f

if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
	echo "The API is compared with the commit $release, which this checkout lacks. Run: git fetch --unshallow" >&2
	exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/old" "$work/new"

# Both sides get today's dependencies, so that only our own changes show.
git archive "$release" pkg schema internal/model | tar -x -C "$work/old"
cp -R pkg schema "$work/new"
cp go.mod go.sum "$work/old"
cp go.mod go.sum "$work/new"

# The release kept in internal/model the types that pkg/ names. No other module could import that
# path, so moving them to pkg/model broke nobody, but their fields and methods were within reach.
# The same move is made in the copy of the release, and they are compared like the rest.
mv "$work/old/internal/model" "$work/old/pkg/model"
find "$work/old/pkg" -name '*.go' -exec sed -i.bak 's|"kld/internal/model"|"kld/pkg/model"|' {} +

GOBIN=$work go install "$apidiff"
for side in old new; do
	(cd "$work/$side" && "$work/apidiff" -m -w "$work/$side.api" kld)
done

# apidiff exits with 0 whatever it finds.
broken=$("$work/apidiff" -m -incompatible "$work/old.api" "$work/new.api")
if [ -n "$broken" ]; then
	printf 'These changes break the API of the release %s:\n%s\n' "$release" "$broken" >&2
	exit 1
fi
