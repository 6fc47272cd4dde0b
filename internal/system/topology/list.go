package topology

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxCPUs limits the numbers of CPUs and nodes. Linux is built for at most 8,192.
const MaxCPUs = 1 << 16

// List is a sorted set of CPU or node numbers.
type List []int

// ParseList reads the kernel's list format, such as 0-4,40-44.
func ParseList(text string) (List, error) {
	var list List
	for item := range strings.FieldsFuncSeq(strings.TrimSpace(text), func(r rune) bool { return r == ',' }) {
		lowText, highText, isRange := strings.Cut(item, "-")
		if !isRange {
			highText = lowText
		}
		low, lowErr := strconv.ParseUint(lowText, 10, 16)
		high, highErr := strconv.ParseUint(highText, 10, 16)
		if lowErr != nil || highErr != nil || low > high || len(list) > 0 && int(low) <= list[len(list)-1] {
			return nil, fmt.Errorf("%.40q is not a rising list such as 0-4,40-44", text)
		}
		for n := low; n <= high; n++ {
			list = append(list, int(n))
		}
	}
	return list, nil
}

func (l List) String() string {
	var ranges []string
	for first := 0; first < len(l); {
		last := first
		for last+1 < len(l) && l[last+1] == l[last]+1 {
			last++
		}
		text := strconv.Itoa(l[first])
		if last > first {
			text += "-" + strconv.Itoa(l[last])
		}
		ranges, first = append(ranges, text), last+1
	}
	return strings.Join(ranges, ",")
}

func (l List) has(n int) bool {
	_, found := slices.BinarySearch(l, n)
	return found
}

func (l List) within(allowed List) List {
	return slices.DeleteFunc(slices.Clone(l), func(n int) bool { return !allowed.has(n) })
}

func (l List) mask() []uint64 {
	words := make([]uint64, l[len(l)-1]/64+1)
	for _, n := range l {
		words[n/64] |= 1 << (n % 64)
	}
	return words
}

func listOf(numbers []int) List {
	slices.Sort(numbers)
	return slices.Compact(numbers)
}
