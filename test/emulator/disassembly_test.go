package emulator

import (
	"bytes"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestBundleHasEveryChipTheCompilerKnows(t *testing.T) {
	known, err := exec.Command("clang-19", "--target=amdgcn-amd-amdhsa", "-nogpulib", "--print-supported-cpus").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, known)
	}
	cdnaAndRDNA := regexp.MustCompile(`\bgfx(908|90a|9[4-9].|1\d\d.)\b`).FindAllString(string(known), -1)
	if len(cdnaAndRDNA) == 0 {
		t.Fatalf("no chips in:\n%s", known)
	}
	objects := codeObjects(t, "amd")
	for _, chip := range cdnaAndRDNA {
		if objects[chip] == nil {
			t.Errorf("the bundle lacks %s", chip)
		}
	}
}

// disassemble returns each kernel's instructions, one to a line.
func disassemble(t *testing.T, code []byte) map[string]string {
	t.Helper()
	objdump := exec.Command("llvm-objdump-19", "--disassemble", "--no-leading-addr", "-")
	const machineOffset, gfx942, gfx950 = 48, 0x4c, 0x4f // e_flags
	if code[machineOffset] == gfx950 {
		// llvm 19 does not know the chip, whose instructions include all of gfx942's.
		code = bytes.Clone(code)
		code[machineOffset] = gfx942
	}
	objdump.Stdin = bytes.NewReader(code)
	listing, err := objdump.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, listing)
	}
	kernels, kernel := map[string]string{}, ""
	for line := range strings.Lines(string(listing)) {
		if instruction, _, ok := strings.Cut(line, "//"); ok {
			kernels[kernel] += strings.TrimSpace(instruction) + "\n"
		} else if strings.HasPrefix(line, "<") {
			kernel = strings.Trim(line, "<>:\n")
		}
	}
	return kernels
}

// A dialect is how a chip spells what the ledger needs, by the memory model in
// LLVM's AMDGPU usage guide. Where a store has no scope bits, it is the ring's
// coherent page that sends it to the host.
type dialect struct{ clock, take, sign string }

func dialectOf(chip string) dialect {
	const (
		memoryClock  = `s_memrealtime .*`
		messageClock = `s_sendmsg_rtn_b64 .*MSG_RTN_GET_REALTIME\)`
		record       = ` v\S+ v\S+ (off|s\S+)( offset:8)?`
	)
	switch {
	case strings.HasPrefix(chip, "gfx94"), chip == "gfx950":
		return dialect{memoryClock, `global_atomic_add .* sc0`, `global_store_dwordx2` + record + ` sc0 sc1`}
	case strings.HasPrefix(chip, "gfx11"):
		return dialect{messageClock, `global_atomic_add_u32 .* glc`, `global_store_b64` + record}
	case strings.HasPrefix(chip, "gfx12"):
		return dialect{messageClock, `global_atomic_add_u32 .* th:TH_ATOMIC_RETURN scope:SCOPE_DEV`, `global_store_b64` + record + ` scope:SCOPE_SYS`}
	default:
		return dialect{memoryClock, `global_atomic_add .* glc`, `global_store_dwordx2` + record}
	}
}

func TestDisassembly(t *testing.T) {
	// Vector memory instructions, which include cache write-backs and invalidations.
	const memory = `(global|flat|buffer|scratch|ds)_.*`
	for chip, code := range codeObjects(t, "amd") {
		t.Run(chip, func(t *testing.T) {
			kernels, d := disassemble(t, code), dialectOf(chip)
			for _, want := range []struct {
				kernel, instruction string
				count               int
			}{
				{spinSymbol, d.clock, 3}, // the start, the spin and the end
				{spinSymbol, `s_sleep 1`, 1},
				{spinSymbol, d.take, 1},
				{spinSymbol, d.sign, 2},
				{spinSymbol, memory, 3},
				{bareSymbol, `s_sleep 1`, 1},
				{bareSymbol, memory, 0},
				{copySymbol, `global_(load|store)_(dwordx4|b128) .*`, 2},
				{copySymbol, memory, 4},
			} {
				listing := kernels[want.kernel]
				if got := len(regexp.MustCompile(`(?m)^`+want.instruction+`$`).FindAllString(listing, -1)); got != want.count || listing == "" {
					t.Errorf("%s has %d of `%s`, want %d:\n%s", want.kernel, got, want.instruction, want.count, listing)
				}
			}
		})
	}
}
