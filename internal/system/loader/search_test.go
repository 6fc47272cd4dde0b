package loader

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

var names atomic.Int32

// newName returns a file name that no earlier test has loaded.
func newName() string { return fmt.Sprintf("libsample%d.so.1", names.Add(1)) }

// install builds an empty library in a folder of its own.
func install(t *testing.T, name string, args ...string) (folder string) {
	t.Helper()
	return filepath.Dir(programs.Library(t, name, append([]string{"-lm", "-Wl,--no-as-needed,-soname," + name}, args...)...))
}

func wantFrom(t *testing.T, s Search, folder string) {
	t.Helper()
	library, err := s.Open()
	if err != nil || filepath.Dir(library.Path) != folder {
		t.Fatalf("got %v, %v, want a library in %s", library, err, folder)
	}
}

func wantError(t *testing.T, s Search, want ...string) {
	t.Helper()
	_, err := s.Open()
	programs.WantText(t, fmt.Sprint(err), want...)
}

func TestEachStepBeatsTheLaterOnes(t *testing.T) {
	for first, step := range []string{"named", "loaded", "sibling", "before", "after"} {
		t.Run(step, func(t *testing.T) {
			name, sibling := newName(), newName()
			s := Search{Files: []string{name}, Fallbacks: []string{"libm.so.6"}}
			steps := []func(folder string){
				func(folder string) { s.Path = folder + "/" + name },
				func(folder string) { wantFrom(t, Search{Path: folder + "/" + name}, folder) },
				func(folder string) {
					if err := os.Rename(install(t, sibling)+"/"+sibling, folder+"/"+sibling); err != nil {
						t.Fatal(err)
					}
					wantFrom(t, Search{Path: folder + "/" + sibling}, folder)
					s.Sibling = []string{"", sibling}
				},
				func(folder string) { s.Before = []string{"", "/absent", folder} },
				func(folder string) { s.After = []string{folder + "/" + name} },
			}
			var folders []string
			for _, add := range steps[first:] {
				folders = append(folders, install(t, name))
				add(folders[len(folders)-1])
			}
			wantFrom(t, s, folders[0])
		})
	}
}

func TestFallbackNames(t *testing.T) {
	library, err := Search{Files: []string{newName()}, Fallbacks: []string{"libm.so.6"}}.Open()
	if err != nil || library.Name != "libm.so.6" || !filepath.IsAbs(library.Path) {
		t.Errorf("got %v, %v", library, err)
	}
	name := newName()
	folder := install(t, name)
	wantFrom(t, Search{Files: []string{newName()}, Fallbacks: []string{name}, After: []string{folder}}, folder)
}

func TestOnlyAStrictSearchEndsAtABrokenLibrary(t *testing.T) {
	name, gone := newName(), newName()
	broken, whole := install(t, name, install(t, gone)+"/"+gone), install(t, name)
	s := Search{Files: []string{name}, After: []string{broken}}
	wantError(t, s, broken+"/"+name+" does not load: "+gone+": cannot open shared object file")
	if _, err := s.Open(); errors.Is(err, ErrAbsent) {
		t.Errorf("%v counts as absent", err)
	}
	s.After, s.Strict = []string{broken, whole}, true
	wantError(t, s, broken, "does not load", gone)
	s.Strict = false
	wantFrom(t, s, whole)

	s.Path, s.Strict = broken+"/"+name, true
	wantError(t, s, "already loaded")
}

func TestARefusedLibraryIsPassedOver(t *testing.T) {
	name := newName()
	refused, accepted := install(t, name), install(t, name)
	s := Search{Files: []string{name}, Before: []string{refused}, Accept: func(l *Library) error {
		if filepath.Dir(l.Path) == refused {
			return errors.New("the wrong kind")
		}
		return nil
	}}
	wantError(t, s, "the wrong kind")
	s.After = []string{accepted}
	wantFrom(t, s, accepted)
}

func TestAnAbsentLibrary(t *testing.T) {
	name, empty := newName(), t.TempDir()
	s := Search{Files: []string{name}, Before: []string{"/absent", empty}}
	wantError(t, s, name+": cannot open shared object file")
	s.Strict = true
	wantError(t, s, "no "+name+" in "+empty+", the loader's path")
	for _, s := range []Search{s, {Files: s.Files}, {Path: empty + "/" + name}} {
		if _, err := s.Open(); !errors.Is(err, ErrAbsent) {
			t.Errorf("%v does not count as absent", err)
		}
	}
}

// move puts the library that was built in one folder into another.
func move(t *testing.T, name, from, to string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(to, 0o777), os.Rename(from+"/"+name, to+"/"+name)); err != nil {
		t.Fatal(err)
	}
	return to
}

func TestABrokenLibraryBesideItsSiblingEndsTheSearch(t *testing.T) {
	name, sibling, gone := newName(), newName(), newName()
	folder := move(t, sibling, install(t, sibling), install(t, name, install(t, gone)+"/"+gone))
	wantFrom(t, Search{Path: folder + "/" + sibling}, folder)
	wantError(t, Search{Files: []string{name}, Sibling: []string{sibling}, Before: []string{install(t, name)}}, folder, gone)
}

// AMD's wheels have sonames only, and RCCL in a package of its own.
func TestROCmInstalledByPip(t *testing.T) {
	for _, c := range []struct{ variable, value, packages string }{
		{"VIRTUAL_ENV", "", "/lib/python3.12/site-packages"},
		{"CONDA_PREFIX", "", "/lib64/python3.13/site-packages"},
		{"HOME", "", "/.local/lib/python3.10/site-packages"},
		{"PATH", "/bin", "/lib/python3/dist-packages"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			prefix, runtime, smi, rccl := t.TempDir()+"/a[1]", newName(), newName(), newName()
			core := move(t, runtime, install(t, runtime), prefix+c.packages+"/_rocm_sdk_core/lib")
			move(t, smi, install(t, smi), core)
			libraries := move(t, rccl, install(t, rccl), prefix+c.packages+"/_rocm_sdk_libraries_gfx94X_dcgpu/lib")
			unversioned := newName()
			others := []string{install(t, unversioned), install(t, rccl)}
			if err := errors.Join(os.Mkdir(prefix+"/bin", 0o777), os.WriteFile(prefix+"/bin/python3", nil, 0o777)); err != nil {
				t.Fatal(err)
			}
			t.Setenv(c.variable, prefix+c.value)

			s := Search{Files: []string{runtime}}
			s.Before, s.After = ROCm()
			wantFrom(t, s, core)
			wantFrom(t, Search{Files: []string{unversioned}, Fallbacks: []string{smi}, Sibling: s.Files, Before: others}, core)
			wantFrom(t, Search{Files: []string{rccl}, Sibling: s.Files, Before: others}, libraries)
		})
	}
}

func TestROCmFoldersStartWithThoseThatTheUserChose(t *testing.T) {
	opt := t.TempDir()
	for _, name := range []string{"rocm-5.7.1", "rocm-6.2.4", "rocm-6.10.0", "rocm-7.0.0", "other"} {
		if err := os.Mkdir(filepath.Join(opt, name), 0o777); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("ROCM_PATH", "/rocm")
	for _, variable := range []string{"HIP_PATH", "VIRTUAL_ENV", "PATH", "HOME"} {
		t.Setenv(variable, "")
	}
	t.Setenv("LD_LIBRARY_PATH", ":/a::/b")
	t.Setenv("CONDA_PREFIX", "/conda")
	before, after := rocmFolders(opt)
	got := slices.DeleteFunc(slices.Concat(before, []string{"|"}, after), func(folder string) bool { return strings.HasSuffix(folder, "/lib64") })
	want := []string{
		"/rocm/lib", "/a", "/b", "/conda/lib", "|", opt + "/rocm/lib",
		opt + "/rocm-7.0.0/lib", opt + "/rocm-6.10.0/lib", opt + "/rocm-6.2.4/lib", opt + "/rocm-5.7.1/lib",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}
