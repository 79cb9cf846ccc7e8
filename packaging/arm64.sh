# shellcheck shell=bash disable=SC2154
# What a cross build for arm64 needs, on Debian 12. Source it from the top of the checkout, after scripts/common.sh.
# Packages are only unpacked, in ~/.cache/stint-arm64. Remove that folder to fetch them anew.
arm64_cache=${XDG_CACHE_HOME:-$HOME/.cache}/stint-arm64
sysroot=$arm64_cache/sysroot
arm64_compiler=(clang --target=aarch64-linux-gnu "--sysroot=$sysroot")

# usage: unpack FOLDER ARCHITECTURE DPKG-STATUS PACKAGE...
# Unpacks the packages, with whatever they need that the status file lacks, and lists their sources in FOLDER/sources.
unpack() {
	local folder=$1 architecture=$2 status=$3 state=$1.apt
	shift 3
	[[ -f $folder/sources && $(cat "$folder.done" 2>/dev/null) == "$*" ]] && return
	rm -rf "$folder" "$folder.done" "$state"
	mkdir -p "$folder" "$state/lists/partial" "$state/archives/partial"
	cp "$status" "$state/status"
	local apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
		-o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
		-o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true)
	quietly "${apt[@]}" update || return
	quietly "${apt[@]}" install -y --download-only --no-install-recommends "$@" || return
	find "$state/archives" -name '*.deb' -exec dpkg -x {} "$folder" \; \
		-exec dpkg-deb --show --showformat "$source_format" {} \; >"$folder/sources"
	# A link to an absolute path would lead out of the folder.
	find "$folder" -lname '/*' -print0 | while IFS= read -rd '' link; do
		ln -sfnr "$folder$(readlink "$link")" "$link"
	done
	rm -rf "$state"
	echo "$*" >"$folder.done"
}

unpack_sysroot() {
	local libraries
	mapfile -t libraries < <(awk '$1 == "build" && $2 ~ /-dev/ { sub(/\|.*/, "", $2); print $2 }' scripts/packages.txt)
	unpack "$sysroot" arm64 /dev/null "${libraries[@]}" libgcc-12-dev
}

# usage: configure_arm64 BUILD
configure_arm64() {
	[[ -f $1/build.ninja ]] && return
	mkdir -p "$1"
	cat >"$1/cross.ini" <<-END
		[binaries]
		c = [$(printf "'%s', " "${arm64_compiler[@]}")]
		c_ld = 'lld'
		ar = 'ar'
		pkgconfig = 'pkg-config'
		[properties]
		sys_root = '$sysroot'
		pkg_config_libdir = '$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$sysroot/usr/share/pkgconfig'
		[host_machine]
		system = 'linux'
		cpu_family = 'aarch64'
		cpu = 'aarch64'
		endian = 'little'
	END
	quietly meson setup --cross-file "$1/cross.ini" -Dtests=disabled -Doptimization=2 -Ddebug=false "$1"
}
