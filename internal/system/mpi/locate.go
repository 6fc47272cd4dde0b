package mpi

import (
	"context"
	"sync"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/system/launcher"
)

var started struct {
	sync.Once
	world *World
	err   error
}

// Started is [Start] on the first call, and has the same outcome on every later one.
func Started(ctx context.Context, place launcher.Place, env launcher.Env, timeout time.Duration) (*World, error) {
	started.Do(func() { started.world, started.err = Start(ctx, place, env, timeout) })
	return started.world, started.err
}

// Locate is [launcher.Detect], and starts MPI to ask for what the variables
// leave out. mode is auto, on or off. If MPI cannot start, the place is that of
// the variables, and [Started] has the error.
func Locate(ctx context.Context, mode string, env launcher.Env, timeout time.Duration) (launcher.Place, error) {
	place, err := launcher.Detect(env)
	switch usesMPI := launcher.UsesMPI(mode, env); {
	case err == nil && place.SizeUnknown && !usesMPI:
		return place, exit.Usage.Wrap(setting.Errorf("%s off: this is rank %d under %s, which tells only MPI the number of ranks: set WORLD_SIZE to it", mpiField, place.Rank, place.Launcher))
	case err != nil || !usesMPI || place.Launcher != "" && !place.SizeUnknown:
		return place, err
	}
	switch world, _ := Started(ctx, place, env, timeout); {
	case world == nil:
	case place.SizeUnknown && world.Size >= place.Size:
		place.Size, place.SizeUnknown = world.Size, false
	case place.Launcher == "" && world.Size > 1:
		// The ranks learn which of them share a host when they meet.
		place.Launcher, place.Rank, place.Size = launcher.MPI, world.Rank, world.Size
	}
	return place, nil
}
