package hip

// #include <stdio.h>
import "C"

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// A kfdGPU is a GPU as AMD's kernel driver lists it. That is all there is to go
// on when the runtime shows none.
type kfdGPU struct {
	chip, renderNode, uuid string
	// slot is the PCI address without its function, which numbers a card's partitions.
	slot string
	// dies counts the compute dies. Older drivers leave it 0.
	dies int
}

func kfdGPUs() (gpus []kfdGPU) {
	// A container may be denied some of the nodes, so a gap is not the end.
	const maxNodes = 256
	for node := range maxNodes {
		if gpu, ok := parseKFDNode(readSysfs(fmt.Sprintf("/sys/class/kfd/kfd/topology/nodes/%d/properties", node))); ok {
			gpus = append(gpus, gpu)
		}
	}
	return gpus
}

// readSysfs goes through libc, to see what the runtime saw. It gives "" on failure.
func readSysfs(path string) string {
	cPath, mode := C.CString(path), C.CString("re")
	defer free(cPath)
	defer free(mode)
	file := C.fopen(cPath, mode)
	if file == nil {
		return ""
	}
	defer C.fclose(file)
	page := make([]byte, 4096)
	return string(page[:C.fread(unsafe.Pointer(&page[0]), 1, C.size_t(len(page)), file)])
}

func parseKFDNode(properties string) (gpu kfdGPU, isGPU bool) {
	var domain, location uint64
	for line := range strings.Lines(properties) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		value, _ := strconv.ParseUint(text, 10, 64)
		switch name {
		case "simd_count":
			isGPU = value > 0
		case "gfx_target_version": // 90010 is gfx90a
			gpu.chip = fmt.Sprintf("gfx%d%x%x", value/10000, value/100%100, value%100)
		case "drm_render_minor":
			gpu.renderNode = fmt.Sprintf("/dev/dri/renderD%d", value)
		case "unique_id":
			gpu.uuid = fmt.Sprintf("GPU-%016x", value)
		case "num_xcc":
			gpu.dies = int(value)
		case "domain":
			domain = value
		case "location_id":
			location = value
		}
	}
	gpu.slot = fmt.Sprintf("%04x:%02x:%02x.", domain, location>>8&0xff, location>>3&0x1f)
	return gpu, isGPU
}

// computeDies returns the dies of the GPU at that PCI address, such as 8 for a whole MI300X.
func computeDies(gpus []kfdGPU, busID string) int {
	dies := 1
	for _, gpu := range gpus {
		if strings.HasPrefix(busID, gpu.slot) {
			dies = max(dies, gpu.dies)
		}
	}
	return dies
}

// selectGPUs applies the value of a variable such as HIP_VISIBLE_DEVICES:
// ordinals or UUIDs, up to the first that names no new GPU.
func selectGPUs(gpus []kfdGPU, list string) (selected []kfdGPU) {
	var taken []int
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.ToUpper(strings.TrimSpace(entry))
		index, err := strconv.Atoi(entry)
		if err != nil {
			index = slices.IndexFunc(gpus, func(gpu kfdGPU) bool {
				return len(entry) > len("GPU-") && strings.HasPrefix(strings.ToUpper(gpu.uuid), entry)
			})
		}
		if index < 0 || index >= len(gpus) || slices.Contains(taken, index) {
			break
		}
		taken, selected = append(taken, index), append(selected, gpus[index])
	}
	return selected
}
