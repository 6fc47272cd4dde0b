//go:build integration

package dist_test

import (
	"debug/buildinfo"
	"debug/elf"
	"go/version"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

// machines gives the compiler's name for each architecture of a release.
var machines = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}

// release is a clone in which both archives have been built.
var release = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(scratch, "release")
	_, err := clone(dir, `mkdir .cache; ln -s "$1"/.cache/dist-* .cache; make dist ARCH=amd64; make dist ARCH=arm64`, programs.Root)
	return dir, err
})

func archive(t *testing.T, arch string) string {
	t.Helper()
	dir, err := release()
	if err != nil {
		t.Fatal(err)
	}
	found, _ := filepath.Glob(filepath.Join(dir, "dist", "gpuspin-*-linux-"+arch+".tar.gz"))
	if len(found) != 1 {
		t.Fatalf("archives for %s: %q", arch, found)
	}
	return found[0]
}

func unpack(t *testing.T, arch string) (prefix string) {
	t.Helper()
	prefix = t.TempDir()
	must(t, prefix, `tar -xzf "$1" --strip-components=1`, archive(t, arch))
	return prefix
}

// The second build has another folder, time, umask and environment, and its own
// copy of the compiler. A comment in each C file keeps Go's cache from answering
// for them; git is told to overlook it.
func TestTwoBuildsGiveTheSameBytes(t *testing.T) {
	t.Parallel()
	first, dir := archive(t, runtime.GOARCH), filepath.Join(t.TempDir(), "another", "folder")
	if _, err := clone(dir, `
		for file in hip/*.c internal/*/*/*.c; do
			git update-index --assume-unchanged "$file"
			echo "// $PWD" >> "$file"
		done
		chmod -R go= .
		umask 077
		TZ=Asia/Tokyo CGO_CFLAGS=-O0 GOAMD64=v3 LD_RUN_PATH=/nowhere make dist
		cmp "$1" dist/*.tar.gz`, first); err != nil {
		t.Fatal(err)
	}
}

func TestArchives(t *testing.T) {
	t.Parallel()
	for arch, machine := range machines {
		t.Run(arch, func(t *testing.T) {
			prefix := unpack(t, arch)
			must(t, filepath.Dir(archive(t, arch)), `sha256sum -c SHA256SUMS | grep -F "$1"`, arch)
			must(t, prefix, `sums=share/doc/gpuspin/SHA256SUMS
				sha256sum --quiet -c $sums
				diff <(cut -c67- $sums | sort) <(find * -type f ! -path $sums | sort)
				test -s share/doc/gpuspin/docs/install.md`)
			for _, name := range names {
				checkLinking(t, filepath.Join(prefix, "bin", name))
				checkLicences(t, filepath.Join(prefix, "bin", name), filepath.Join(prefix, "share", "doc", "gpuspin"))
			}
			checkLinking(t, filepath.Join(prefix, "lib", "gpuspin", "libgpuspin.so"))
			runMainJob(t, filepath.Join(prefix, "bin"), oldLoader(t, arch, machine)...)
		})
	}
}

// oldLoader is the command that starts a program on glibc 2.28.
func oldLoader(t *testing.T, arch, machine string) []string {
	lib := filepath.Join(programs.Root, ".cache", "dist-"+arch, machine+"-conda-linux-gnu", "sysroot", "lib64")
	loader := []string{filepath.Join(lib, "ld-2.28.so"), "--inhibit-cache", "--library-path", lib}
	if arch != runtime.GOARCH {
		loader = slices.Insert(loader, 0, "qemu-"+machine)
	}
	if banner := must(t, lib, `"$@" ./libc.so.6`, loader...); !strings.Contains(banner, "version 2.28") {
		t.Fatal(banner)
	}
	return loader
}

func checkLinking(t *testing.T, program string) {
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
		if paths, err := file.DynString(tag); err != nil || len(paths) > 0 {
			t.Errorf("%s: %v is %q: %v", program, tag, paths, err)
		}
	}
	libraries, _ := file.ImportedLibraries()
	for _, library := range libraries {
		name, _, _ := strings.Cut(library, ".so")
		if !slices.Contains([]string{"libc", "libdl", "libm", "libpthread", "libresolv", "librt"}, name) && !strings.HasPrefix(name, "ld-linux") {
			t.Errorf("%s needs %s, which is not glibc's", program, library)
		}
	}
	symbols, err := file.ImportedSymbols()
	if err != nil || len(libraries) == 0 || len(symbols) == 0 {
		t.Fatalf("%s imports nothing: %v", program, err)
	}
	for _, symbol := range symbols {
		// Go's order of versions is also glibc's.
		needs := strings.Replace(symbol.Version, "GLIBC_", "go", 1)
		if !version.IsValid(needs) || version.Compare(needs, "go2.28.0") > 0 {
			t.Errorf("%s needs %s@%s", program, symbol.Name, symbol.Version)
		}
	}
}

func checkLicences(t *testing.T, program, doc string) {
	if programs.ReadFile(t, doc, "LICENSE") != programs.ReadFile(t, programs.Root, "LICENSE") {
		t.Error("the archive has another licence than the checkout")
	}
	info, err := buildinfo.ReadFile(program)
	if err != nil || len(info.Deps) == 0 {
		t.Fatalf("%s names no modules: %v", program, err)
	}
	linked := []string{"go", "glibc"}
	for _, module := range info.Deps {
		linked = append(linked, module.Path)
	}
	for _, name := range linked {
		if found, _ := filepath.Glob(filepath.Join(doc, "licenses", name, "[LC][IO][CP][EY]*")); len(found) == 0 {
			t.Errorf("%s has no licence for %s", program, name)
		}
	}
}

func TestInstallFromTheArchive(t *testing.T) {
	t.Parallel()
	prefix := unpack(t, runtime.GOARCH)
	runMainJob(t, filepath.Join(prefix, "bin"))
	consume(t, prefix)
}
