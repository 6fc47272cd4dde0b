package watchdog

import "time"

// A Clock counts only the time in which its reader ran. A process that was
// stopped, by SIGSTOP, a debugger or a frozen cgroup, has not stalled.
type Clock struct {
	read    time.Time
	elapsed time.Duration
}

// Now is never 0. It must be called about every [Interval], since a much longer
// gap between two calls counts as one Interval.
func (c *Clock) Now() time.Duration {
	now := time.Now()
	step := now.Sub(c.read)
	if step > 5*Interval {
		step = Interval
	}
	c.read, c.elapsed = now, c.elapsed+step
	return c.elapsed
}
