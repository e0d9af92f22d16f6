#!/bin/sh
# Builds the release archives and Debian packages into dist/.
set -eu

version=${1:?usage: dist.sh VERSION}
number=${version#v}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf dist
mkdir dist

# build OS ARCH PACKAGE...
build() {
	out=$stage/$1-$2
	goos=$1 goarch=$2
	shift 2
	CGO_ENABLED=0 GOOS=$goos GOARCH=$goarch go build -trimpath -ldflags "-s -w -X kld/internal/version.release=$version" -o "$out/" "$@"
}

deb() {
	root=$stage/deb-$1
	mkdir -p "$root/DEBIAN" "$root/usr/bin" "$root/usr/share/doc/kld" "$root/lib/systemd/system" "$root/etc/default"
	cp -P "$stage/linux-$1"/* "$root/usr/bin/"
	cp -R README.md docs deploy/ci deploy/grafana.json deploy/alerts.yml deploy/prometheus.yml "$root/usr/share/doc/kld/"
	cp -R "$stage/share/." "$root/usr/share/"
	cp deploy/kld.service "$root/lib/systemd/system/"
	chmod -R u=rwX,go=rX "$root"
	# It may come to hold the database's password.
	install -m 0600 deploy/debian/default "$root/etc/default/kld"
	install -m 0755 deploy/debian/postinst deploy/debian/prerm "$root/DEBIAN/"
	echo /etc/default/kld >"$root/DEBIAN/conffiles"
	sed "s/@VERSION@/$number/; s/@ARCH@/$1/" deploy/debian/control >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/kld_${number}_$1.deb" >/dev/null
}

mkdir -p "$stage/share/bash-completion/completions" "$stage/share/zsh/vendor-completions" "$stage/share/fish/vendor_completions.d"
go build -o "$stage/host/" ./cmd/...
for program in kl kld; do
	"$stage/host/$program" completion bash >"$stage/share/bash-completion/completions/$program"
	"$stage/host/$program" completion zsh >"$stage/share/zsh/vendor-completions/_$program"
	"$stage/host/$program" completion fish >"$stage/share/fish/vendor_completions.d/$program.fish"
done

for arch in amd64 arm64; do
	for os in linux darwin; do
		build $os $arch ./cmd/...
		# Under these names kl stands in for the binaries.
		ln -s kl "$stage/$os-$arch/kl-tofu"
		ln -s kl "$stage/$os-$arch/kl-terraform"
		tar -C "$stage/$os-$arch" -czf "dist/kld_${number}_${os}_$arch.tar.gz" kl kl-tofu kl-terraform kld
	done
	if command -v dpkg-deb >/dev/null; then deb $arch; else echo "dpkg-deb is missing, so there is no .deb for $arch" >&2; fi
done
build windows amd64 ./cmd/kl
cp "$stage/windows-amd64/kl.exe" "dist/kl_${number}_windows_amd64.exe"

cd dist
if command -v sha256sum >/dev/null; then sha256sum ./* >"$stage/sums"; else shasum -a 256 ./* >"$stage/sums"; fi
mv "$stage/sums" SHA256SUMS
ls -l
