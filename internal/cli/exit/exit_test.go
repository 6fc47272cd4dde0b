package exit

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
)

func TestOf(t *testing.T) {
	plain, check, stall := errors.New("plain"), Check.Errorf("check"), Stall.Errorf("stall")
	for want, errs := range map[Code][]error{
		OK:      {nil, Check.Wrap(nil)},
		Runtime: {plain, errors.Join(plain, plain), Runtime.Wrap(check)},
		Check:   {check, fmt.Errorf("wrapped: %w", check), errors.Join(plain, check, Usage.Wrap(plain))},
		Stall:   {errors.Join(check, fmt.Errorf("%w", errors.Join(stall, plain)))},
		130:     {errors.Join(stall, Signal(syscall.SIGINT).Wrap(plain))},
	} {
		for _, err := range errs {
			if got := Of(err); got != want {
				t.Errorf("%q gives %d, want %d", err, got, want)
			}
		}
	}
}
