# shellcheck shell=bash
# Source it from the top of the checkout.

# usage: make_kit FOLDER STATIC-FILE COMPILER...    Gathers all that the list needs beside busybox.
make_kit() {
	local kit=$1 compiler=("${@:3}" -O1 -g -D_GNU_SOURCE) name
	mkdir -p "$kit/lib" "$kit/root"
	cp "$2" "$kit/stint"
	cp packaging/check/list "$kit"
	"${compiler[@]}" -static -o "$kit/on_terminal" packaging/check/on_terminal.c
	"${compiler[@]}" -static -o "$kit/work" packaging/check/work.c
	# Only a dynamic program takes the heap's preload.
	"${compiler[@]}" -Wl,--dynamic-linker=/lib/ld.so,-rpath=/lib -o "$kit/lib/work" packaging/check/work.c
	for name in libc.so.6 ld-linux-x86-64.so.2 ld-linux-aarch64.so.1; do
		name=$("${compiler[@]}" -print-file-name=$name)
		[[ ! -f $name ]] || cp -L "$name" "$kit/lib/"
	done
	ln -sf "$(basename "$kit"/lib/ld-linux-*)" "$kit/lib/ld.so"
}
