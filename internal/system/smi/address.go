package smi

import (
	"fmt"
	"strings"
)

// An address is a PCI address in AMD SMI's packing: the domain, then 8 bits of
// bus, 5 of device and 3 of function.
type address uint64

// parseAddress takes either case, and a domain of any length.
func parseAddress(text string) (address, bool) {
	var (
		domain                uint32
		bus, device, function uint8
	)
	_, err := fmt.Sscanf(strings.ToLower(text), "%x:%x:%x.%x", &domain, &bus, &device, &function)
	if err != nil || device > 31 || function > 7 {
		return 0, false
	}
	return address(domain)<<16 | address(bus)<<8 | address(device)<<3 | address(function), true
}

// String is the address's name in sysfs.
func (a address) String() string {
	return fmt.Sprintf("%04x:%02x:%02x.%x", uint64(a>>16), uint8(a>>8), uint8(a)>>3, uint8(a)&7)
}

// card drops the function, by which a partitioned GPU numbers its parts.
func (a address) card() address { return a &^ 7 }

func sameCard(a, b *string) bool {
	if a == nil || b == nil {
		return false
	}
	first, ok := parseAddress(*a)
	second, alsoOK := parseAddress(*b)
	return ok && alsoOK && first.card() == second.card()
}
