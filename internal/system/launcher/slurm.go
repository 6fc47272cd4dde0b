package launcher

import (
	"fmt"
	"strconv"
	"strings"
)

// Slurm numbers its batch, extern and interactive steps from here up.
const firstSpecialStep = 0xfffffff0

// underSrun tells a task of srun from a batch script or an salloc shell, which
// have the same variables and are one process.
func underSrun(env Env) bool {
	if env("SLURM_PROCID") == "" || env("SLURM_NTASKS")+env("SLURM_STEP_NUM_TASKS") == "" {
		return false
	}
	if step := env(either(env, "SLURM_STEP_ID", "SLURM_STEPID")); step != "" {
		id, err := strconv.ParseUint(step, 10, 32)
		return err == nil && id < firstSpecialStep
	}
	return env("SLURM_PROCID") != "0" || env("SLURM_STEP_NUM_TASKS") != ""
}

// either returns the first name if it is set. A step's own variables come
// first, since a step may be smaller than its allocation.
func either(env Env, first, second string) string {
	if env(first) != "" {
		return first
	}
	return second
}

func readSlurm(env Env) (Place, error) {
	size := either(env, "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS")
	p, err := row{Slurm, "SLURM_PROCID", size, "SLURM_LOCALID", ""}.read(env)
	list := either(env, "SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE")
	if err != nil || env(list) == "" {
		return p, err
	}
	node, err := number(env, "SLURM_NODEID", -1, 0, MaxRanks)
	if err != nil {
		return p, err
	}
	p.LocalSize = min(tasksOnNode(env(list), node, p.Rank), p.Size)
	if p.LocalSize == 0 {
		return p, fmt.Errorf("the launcher's %s is %.40q, and must be a list such as 2(x3),1 that covers this node", list, env(list))
	}
	p.LocalRank, err = number(env, "SLURM_LOCALID", p.Rank%p.LocalSize, 0, p.LocalSize-1)
	return p, err
}

// tasksOnNode looks a node up in a list such as 1,2,1(x3), and returns 0 if
// that fails. Given no node, it takes the ranks to fill the nodes in order.
func tasksOnNode(list string, node, rank int) int {
	var nodesSeen, ranksSeen uint64
	for item := range strings.SplitSeq(list, ",") {
		tasksText, timesText, repeated := strings.Cut(strings.TrimSuffix(item, ")"), "(x")
		if !repeated {
			timesText = "1"
		}
		tasks, tasksErr := strconv.ParseUint(tasksText, 10, 24)
		times, timesErr := strconv.ParseUint(timesText, 10, 24)
		if tasksErr != nil || timesErr != nil {
			return 0
		}
		nodesSeen, ranksSeen = nodesSeen+times, ranksSeen+times*tasks
		if node >= 0 && uint64(node) < nodesSeen || node < 0 && uint64(rank) < ranksSeen {
			return int(tasks)
		}
	}
	return 0
}
