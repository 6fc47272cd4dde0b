package hip

// #include "runtime.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/internal/system/loader"
)

// HasDriver reports whether the machine has the backend's kernel driver,
// working or not. A library alone does not count, since one image may serve
// both vendors. Under WSL2 one node serves them all, so this loads the runtimes.
func (b Backend) HasDriver() bool {
	node := backend.Named(string(b)).Driver.Node
	return node != "" && (hasNode(node) || hasNode(wslNode) && b.servesWSL())
}

// wslNode leads to the Windows host's driver, whatever the GPU.
const wslNode = "/dev/dxg"

// servesWSL is true for a runtime that works. One that is installed and does not
// work counts too, unless another's does, so that it is not replaced by the CPU device.
func (b Backend) servesWSL() bool {
	if _, err := Open(b); err == nil || errors.Is(err, loader.ErrAbsent) && os.Getenv(backend.Named(string(b)).Runtime.Variable) == "" {
		return err == nil
	}
	return !slices.ContainsFunc(backend.GPUs(), func(other *backend.Backend) bool {
		_, err := Open(Backend(other.Name))
		return err == nil
	})
}

func hasNode(path string) bool { return !errors.Is(openNode(path), fs.ErrNotExist) }

// openNode tries a driver's device node through libc, as the runtime will.
func openNode(path string) error {
	// A probe may keep the name, so it is never freed.
	if errno := C.gs_node_error(C.CString(path)); errno != 0 {
		return syscall.Errno(errno)
	}
	return nil
}

// diagnose explains a runtime that did not start, or that found no device.
// cause is nil if it only counted none.
func (r *Runtime) diagnose(cause error, noDevice bool) error {
	if cause == nil {
		cause = errors.New("the runtime counts 0 devices")
	}
	d := r.row.Driver
	cure := cureForNode(d, d.Node)
	if !hasNode(d.Node) && hasNode(wslNode) {
		cure = "this is WSL2: " + d.WSL
	}
	if cure == "" && noDevice {
		cure = r.row.whyNoDevice(r)
	}
	return fmt.Errorf("no %s device: %w: %s", r.row.Name, cause, cmp.Or(cure,
		fmt.Sprintf("check that the %s driver matches the library, and look for %[1]s in the kernel's log", d.Module)))
}

// cureForNode returns "" if the node opens.
func cureForNode(d backend.Driver, node string) string {
	switch err := openNode(node); {
	case err == nil:
		return ""
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Sprintf("there is no %s: load the %s driver, or give the container %s", node, d.Module, d.Container)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Sprintf("this user may not open %s: run `sudo usermod -aG %s $USER` and log in again, "+
			"or give the container %s and --group-add with the node's group", node, d.Groups, d.Container)
	default:
		return fmt.Sprintf("%s does not open (%v): look for %s in the kernel's log", node, err, d.Module)
	}
}

func hidden(variable, list, hint string) string {
	return fmt.Sprintf("%s=%q hides every device: unset it, or %s", variable, list, hint)
}

func cureForNVIDIA(*Runtime) string {
	if list, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		return hidden("CUDA_VISIBLE_DEVICES", list, "name a device that exists")
	}
	return ""
}

// cureForAMD follows the GPUs through each step at which the runtime drops
// some. Schedulers set the variables as a matter of course, so one is blamed
// only if it leaves none.
func cureForAMD(r *Runtime) string {
	listed := kfdGPUs()
	if len(listed) == 0 {
		return "the amdgpu driver offers this process no GPU: ask the scheduler for one, or look for kfd in the kernel's log"
	}
	gpus := slices.DeleteFunc(slices.Clone(listed), func(gpu kfdGPU) bool { return openNode(gpu.renderNode) != nil })
	if len(gpus) == 0 {
		return cureForNode(r.row.Driver, listed[0].renderNode)
	}
	second := "HIP_VISIBLE_DEVICES"
	if _, set := os.LookupEnv(second); !set {
		second = "CUDA_VISIBLE_DEVICES"
	}
	among := ""
	for _, variable := range []string{"ROCR_VISIBLE_DEVICES", second} {
		list, set := os.LookupEnv(variable)
		if !set {
			continue
		}
		hint := fmt.Sprintf("name a device below %d%s", len(gpus), among)
		gpus = selectGPUs(gpus, list)
		if len(gpus) == 0 {
			return hidden(variable, list, hint)
		}
		among = fmt.Sprintf(" (it counts among those that %s leaves)", variable)
	}
	if err := r.loadComgr(); err != nil {
		return fmt.Sprintf("the runtime needs its code object manager, comgr: %v: install what is missing, or set ROCM_PATH to a whole ROCm", err)
	}
	if version, set := os.LookupEnv("HSA_OVERRIDE_GFX_VERSION"); set {
		return fmt.Sprintf("the runtime does not accept the %s as HSA_OVERRIDE_GFX_VERSION=%q: unset it, or name a chip that the runtime knows", gpus[0].chip, version)
	}
	return fmt.Sprintf("the driver shows a %s, which is most likely an unsupported chip for this runtime: "+
		"install a ROCm release that supports it, and set ROCM_PATH (AMD_LOG_LEVEL=1 shows the runtime's own reason)", gpus[0].chip)
}

// loadComgr tries the library that HIP opens for each GPU. Without it, HIP drops
// the GPU and gives no reason.
func (r *Runtime) loadComgr() error {
	// The runtime has not started, so only its file tells its version. 6.4 moved to the later soname.
	file, _ := filepath.EvalSymlinks(r.Library())
	var major, minor int
	_, _ = fmt.Sscanf(filepath.Base(file), "libamdhip64.so.%d.%d", &major, &minor) // what does not match stays 0
	files := []string{"libamd_comgr.so.3", "libamd_comgr.so.2"}
	switch {
	case major > 6 || major == 6 && minor >= 4:
		files = files[:1]
	case major == 5 || minor > 0:
		files = files[1:]
	}
	_, err := r.findCompanion(backend.Library{Files: files, WithRuntime: true})
	return err
}
